apiVersion: v1
kind: Pod
metadata:
  labels: {team: ml}
  annotations: {a: null}
spec:
  serviceAccountName: s
  volumes: [{name: work, hostPath: {path: /w}, mode: 0644}]
  containers:
    - name: job
      env: [{name: A, value: "2"}]
      volumeMounts: [{name: data, mountPath: /workspace}]
    - &side {name: side, image: i}
    - {<<: *side, args: [a]}
