# The clusters that `hansa up` starts with. Change a label or add a taint, and apply the file:
#   hansa apply -f examples/clusters.yaml
apiVersion: hansa.dev/v1
kind: Cluster
metadata:
  name: eu-1
  labels: {env: prod}
spec:
  region: eu-west
---
apiVersion: hansa.dev/v1
kind: Cluster
metadata:
  name: us-1
  labels: {env: prod}
spec:
  region: us-east
---
apiVersion: hansa.dev/v1
kind: Cluster
metadata:
  name: ap-1
  labels: {env: dev}
spec:
  region: ap-south
  # taints:
  #   - {key: dedicated, value: ml, effect: NoSchedule}
