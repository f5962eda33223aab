# The keys are the flags of `caudal serve --help`. After a change: systemctl restart caudal
data-dir: /var/lib/caudal

# To serve other machines:
# bind: 0.0.0.0
# advertise: events.example.com

# To found a cluster, empty the data folder and give each node:
# cluster-secret-file: /etc/caudal/secret
# peers: [a.example.com, b.example.com, c.example.com]
