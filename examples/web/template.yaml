# Plain Kubernetes manifests on every production cluster. It needs Kubernetes clusters:
#   hansa up --kubeconfig ~/.kube/config --context A --context B
#   hansa label cluster NAME env=prod
#   hansa apply -f examples/web
apiVersion: hansa.dev/v1
kind: Template
metadata:
  name: web
  namespace: shop
spec:
  from:
    path: ./k8s
  placement:
    selector: env=prod
    tolerations:
      - {key: dedicated, value: shop, effect: NoSchedule}
  expose:
    - {service: web, port: http}
