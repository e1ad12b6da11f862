# Two replicas of a small HTTP service on every production cluster. It runs under `hansa up` as it is:
#   hansa apply -f hello.yaml
#   hansa wait template/hello --for healthy
#   hansa get endpoints hello
apiVersion: hansa.dev/v1
kind: Template
metadata:
  name: hello
spec:
  service:
    # A process cluster runs the command. A Kubernetes cluster would need an `image` too.
    command: [hansa, hello]
    env:
      MESSAGE: Hello from Hansa
    replicas: 2
    # Each replica is told in HOST and PORT what to bind.
    ports:
      - {name: http, port: 8080}
    health: {http: /healthz}
  placement:
    selector: env=prod
  expose:
    - service: hello
