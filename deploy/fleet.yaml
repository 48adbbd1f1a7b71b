# Two arena servers, kept ready for allocation.
apiVersion: agones.dev/v1
kind: Fleet
metadata:
  name: arena
spec:
  replicas: 2
  template:
    spec:
      ports:
        - name: default
          portPolicy: Dynamic
          containerPort: 7100
          protocol: UDP
      # A game loop that stands still for about 15 seconds is replaced. Allow for the longest level load.
      health:
        initialDelaySeconds: 10
        periodSeconds: 5
        failureThreshold: 3
      template:
        spec:
          # How long a draining server may wait for its last player.
          terminationGracePeriodSeconds: 600
          containers:
            - name: arena
              # The image of deploy/Dockerfile, as your registry names it.
              image: arena:0.1.0
              args: ["server", "--listen", "0.0.0.0:7100"]
              resources:
                requests:
                  cpu: 100m
                  memory: 64Mi
