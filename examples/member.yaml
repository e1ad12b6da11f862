# The settings of an agent, here the only one of its region. This is not a document for `hansa apply`.
# Paths start at this file, so work on a copy:
#   hansa hub --data-dir hub --listen 127.0.0.1:7400
#   export HANSA_SERVER=http://127.0.0.1:7400 HANSA_TOKEN="$(cat hub/admin.token)"
#   hansa apply -f clusters.yaml
#   hansa region token eu-west --out region.token
#   hansa member --config member.yaml
region: eu-west
hub: http://127.0.0.1:7400
tokenFile: region.token
dataDir: data
listen: 127.0.0.1:7401

# For three or five agents, give each its own `listen` and the same `peers`.
# raft:
#   listen: 10.0.0.1:7402
#   peers: [10.0.0.1:7402, 10.0.0.2:7402, 10.0.0.3:7402]

clusters:
  - name: eu-1
    process: {}
  # - name: eu-2
  #   kubernetes: {kubeconfig: eu-2.kubeconfig}
