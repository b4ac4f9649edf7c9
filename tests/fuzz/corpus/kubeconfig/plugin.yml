current-context: a
contexts:
  - {name: a, context: {cluster: c, user: u}}
clusters:
  - name: c
    cluster: {server: c.test, tls-server-name: n, certificate-authority-data: LS0tLS1CRUdJTg==}
users:
  - name: u
    user:
      exec:
        apiVersion: v1
        command: ./login
        args: [a, 1]
        env: [{name: A, value: b}]
        interactiveMode: Never
        provideClusterInfo: true
