# A GitLab job that runs containers on a docker:dind service, over TLS.
# Set two CI/CD variables: JOBEXEC_IMAGE, an image of yours that has jobexec in it, and TEST_IMAGE.
# The service shares the build folder with the job, so the checkout is each job's workspace.
test:
  image: $JOBEXEC_IMAGE
  services: [docker:dind]
  variables:
    DOCKER_HOST: tcp://docker:2376
    DOCKER_TLS_CERTDIR: /certs
    DOCKER_TLS_VERIFY: "1"
    DOCKER_CERT_PATH: $DOCKER_TLS_CERTDIR/client
  script:
    - ls tests/*.sh | jobexec batch --image "$TEST_IMAGE" --timeout 30m --out results -
  artifacts:
    when: always
    paths: [results]
    reports:
      junit: results/junit.xml
