current-context: a
contexts: [{name: a, context: {cluster: c, user: u, namespace: ml}}]
clusters: [{name: c, cluster: {server: "http://127.0.0.1:1/", proxy-url: p, insecure-skip-tls-verify: true}}]
users: [{name: u, user: {token: t, tokenFile: f, as: "", client-key-data: LS0tLS1CRUdJTg==}}]
