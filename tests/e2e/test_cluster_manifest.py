"""What --cluster makes of the options, and of a kubeconfig. None of this needs a cluster."""

import json

import pytest
from one_node import kubeconfig
from support import USER, write_files


def pod_of(jobexec, *options):
    job = jobexec.ok("run", "--cluster", "--dry-run", *options).json()
    return job["spec"]["template"]["spec"]


def test_options_become_a_job(jobexec):
    result = jobexec.ok(
        *"""run --cluster=anywhere --dry-run --image trainer:1 --namespace ci --accel habana:4
        --workspace-claim data:runs/7 -w src --net host --ipc host --cap-add sys_nice -u 1000:44
        --group-add 5 --memory 1.5g --cpus 2.5 --shm-size 16g --timeout 1h --stop-timeout 30
        -e PRICE=$5$(X) --secret TOKEN=hunter22 --node-selector pool=a --runtime-class habana
        --toleration gaudi --toleration spot=yes:NoExecute --pull-secret vault --label team=ml
        --entrypoint run$ -- $$ $(HOME)""".split()
    )
    assert "hunter22" not in result.out
    job = result.json()
    assert (job["apiVersion"], job["kind"], job["metadata"]["namespace"]) == (
        "batch/v1",
        "Job",
        "ci",
    )
    assert (job["spec"]["backoffLimit"], job["spec"]["activeDeadlineSeconds"]) == (0, 3930)
    assert job["spec"]["ttlSecondsAfterFinished"] == 3600
    assert job["spec"]["template"]["metadata"]["labels"]["team"] == "ml"
    pod = job["spec"]["template"]["spec"]
    (container,) = pod.pop("containers")
    assert pod == {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 30,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "hostNetwork": True,
        "dnsPolicy": "ClusterFirstWithHostNet",
        "hostIPC": True,
        "shareProcessNamespace": True,
        "securityContext": {"supplementalGroups": [5]},
        "nodeSelector": {"pool": "a"},
        "runtimeClassName": "habana",
        "imagePullSecrets": [{"name": "vault"}],
        "tolerations": [
            {"key": "gaudi", "operator": "Exists"},
            {"key": "spot", "operator": "Equal", "value": "yes", "effect": "NoExecute"},
        ],
        "volumes": [
            {"name": "workspace", "persistentVolumeClaim": {"claimName": "data"}},
            {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": "16Gi"}},
        ],
    }
    variables = {variable.pop("name"): variable for variable in container.pop("env")}
    assert variables["PRICE"] == {"value": "$$5$$(X)"}
    assert variables["TOKEN"]["valueFrom"]["secretKeyRef"]["key"] == "TOKEN"
    assert "HABANA_VISIBLE_DEVICES" not in variables
    assert container == {
        "name": "job",
        "image": "trainer:1",
        "imagePullPolicy": "IfNotPresent",
        "command": ["run$$"],
        "args": ["$$$$", "$$(HOME)"],
        "workingDir": "/workspace/src",
        "resources": {"limits": {"habana.ai/gaudi": "4", "memory": "1536Mi", "cpu": "2500m"}},
        "securityContext": {
            "runAsUser": 1000,
            "runAsGroup": 44,
            "runAsNonRoot": True,
            "capabilities": {"add": ["SYS_NICE"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "volumeMounts": [
            {"name": "workspace", "mountPath": "/workspace", "subPath": "runs/7"},
            {"name": "shm", "mountPath": "/dev/shm"},
        ],
    }


def test_each_vendor_has_its_resource(jobexec):
    resources = {
        "nvidia": "nvidia.com/gpu",
        "rocm": "amd.com/gpu",
        "neuron": "aws.amazon.com/neuron",
    }
    for vendor, resource in resources.items():
        pod = pod_of(jobexec, "--no-workspace", f"--accel={vendor}:2", "img")
        assert pod["containers"][0]["resources"] == {"limits": {resource: "2"}}


def test_an_empty_entrypoint_makes_the_command_the_program(jobexec):
    (container,) = pod_of(jobexec, "--no-workspace", "--entrypoint=", "img", "a", "b")["containers"]
    assert (container["command"], container.get("args")) == (["a", "b"], None)


def test_a_template_is_merged_into_the_pod(jobexec, workspace):
    text = """
        metadata: {annotations: {note: "$(é)"}, labels: {kueue.x-k8s.io/queue-name: q}}
        spec:
          serviceAccountName: trainer
          enableServiceLinks: null
          volumes: [{name: data, persistentVolumeClaim: {claimName: sets}}]
          containers:
            - name: job
              env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
              resources: {limits: {hugepages-2Mi: 4Gi}}
              volumeMounts: [{name: data, mountPath: /data}]
    """
    write_files(workspace, {"pod.yml": text})
    clean = (workspace / "pod.yml").read_bytes()
    for content in (clean, b"\xef\xbb\xbf" + clean.replace(b"\n", b"\r\n")):
        (workspace / "pod.yml").write_bytes(content)
        options = "--pod-template=pod.yml --accel=nvidia:1 --shm-size=1g -eA=1 -eB=2 img".split()
        job = jobexec.ok("run", "--cluster", "--dry-run", *options).json()
        assert job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "q"
        assert job["spec"]["template"]["metadata"]["annotations"] == {"note": "$(é)"}
        pod = job["spec"]["template"]["spec"]
        assert pod["serviceAccountName"] == "trainer"
        assert not {"automountServiceAccountToken", "enableServiceLinks"} & pod.keys()
        assert [volume["name"] for volume in pod["volumes"]] == ["shm", "data"]
        (container,) = pod["containers"]
        assert container["resources"]["limits"] == {"nvidia.com/gpu": "1", "hugepages-2Mi": "4Gi"}
        variables = {variable.pop("name"): list(variable) for variable in container["env"]}
        assert (variables["A"], variables["B"]) == (["valueFrom"], ["value"])


def test_a_template_reads_as_kubectl_reads_it(jobexec, workspace):
    def merged(text):
        (workspace / "pod").write_text(text)
        job = jobexec.ok("run", "--cluster", "--dry-run", "--pod-template=pod", "img").json()
        return job["spec"]["template"]

    notes = {"emoji": "\U0001f680 é", "text": "\\ud83d\\ude80"}
    pod = merged(json.dumps({"metadata": {"annotations": {**notes, "gone": None}}}))
    assert pod["metadata"]["annotations"] == notes
    modes = "[{mode: 0400}, {mode: 256}, {mode: 0o400}], secretName: '0400'"
    (volume,) = merged(f"spec: {{volumes: [{{secret: {{items: {modes}}}}}]}}")["spec"]["volumes"]
    assert volume["secret"] == {"items": [{"mode": 0o400}] * 3, "secretName": "0400"}


def test_a_bad_template_is_refused_at_its_place(jobexec, workspace):
    cases = {
        "containers: []": "pod.yml:1:1: expected 'metadata' or 'spec'",
        "kind: Job": "pod.yml:1:7: expected the kind Pod",
        "spec: []": "pod.yml:1:7: expected",
        "spec: {containers: [{name: job, image: x}]}": "pod.yml:1:33: 'image' is set by jobexec",
        "spec: {containers: [{name: main}]}": "the job's own is named 'job'",
        "metadata: {labels: {jobexec/attempt: x}}": "'jobexec/attempt' is set by jobexec",
    }
    for text, words in cases.items():
        (workspace / "pod.yml").write_text(text)
        result = jobexec("run", "--cluster", "--dry-run", "--pod-template=pod.yml", "img")
        assert result.returncode == 125 and words in result.err, text


def test_what_has_no_meaning_is_refused_by_name(jobexec):
    options = """--volume=/a:/b --gpus=all --device=/dev/null --runtime=habana --publish=80
        --detach --nodes=0 --ulimit=memlock=-1 --pids-limit=5 --seccomp-allow=keyctl --network=none
        --ipc=container:x --user=alice --group-add=video --accel=habana --name=Not_DNS
        --security-opt=apparmor=x --tmpfs=/t:noexec --toleration=a:Sometimes --node-selector=a
        --add-host=a:host-gateway --cpuset-cpus=0"""
    for option in options.split():
        result = jobexec("run", "--cluster", "--dry-run", "--no-workspace", option, "img")
        assert result.returncode == 125 and option.split("=")[0] in result.err, option
    assert "SUBPATH" in jobexec("run", "--cluster", "--workspace-claim=a:b/../..", "img").err


@pytest.mark.parametrize(
    "user, words",
    [
        ({"auth-provider": {"name": "gcp"}}, "config:1:"),
        ({"as": "admin", "token": "t"}, "'as' is not supported"),
        ({"client-certificate": "absent.pem"}, "absent.pem"),
        ({"client-key-data": "bm90IFBFTQ=="}, "not PEM"),
        ({"exec": {"apiVersion": "v1", "command": "nonesuch", "installHint": "get it"}}, "get it"),
        ({"exec": {"apiVersion": "v1", "command": "false"}}, "false failed with exit code 1"),
        ({"token": "t"}, "cannot reach the cluster at https://127.0.0.1:1"),
    ],
)
def test_a_kubeconfig_that_cannot_serve(jobexec, workspace, user, words):
    (workspace / "config").write_text(
        json.dumps(kubeconfig({"server": "https://127.0.0.1:1"}, user))
    )
    result = jobexec("run", "--cluster", "--no-workspace", "img", env={"KUBECONFIG": "config"})
    assert result.returncode == 125 and words in result.err


def test_a_missing_kubeconfig_or_context(jobexec, workspace):
    assert (
        ".kube/config; set KUBECONFIG" in jobexec("run", "--cluster", "--no-workspace", "img").err
    )
    (workspace / "config").write_text(json.dumps(kubeconfig({})))
    result = jobexec("run", "--cluster=prod", "--no-workspace", "img", env={"KUBECONFIG": "config"})
    assert "no context 'prod'; it has test" in result.err
    (workspace / "locked").mkdir(mode=0o700)
    locked = {"KUBECONFIG": "locked/config"}
    result = jobexec("run", "--cluster", "--no-workspace", "img", env=locked, user=USER)
    assert "Permission denied" in result.err


def test_a_context_that_is_read_as_the_image_is_pointed_out(jobexec):
    result = jobexec("run", "--dry-run", "--cluster", "prod", "--no-workspace", "--image", "img")
    assert result.returncode == 125 and "write --cluster=prod" in result.err
