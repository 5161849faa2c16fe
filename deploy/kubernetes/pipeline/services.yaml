# A pipeline is ready only while samples flow, so both must reach it before that.
apiVersion: v1
kind: Service
metadata:
  name: samples
spec:
  type: LoadBalancer
  publishNotReadyAddresses: true
  ports:
    - {name: samples, port: 5555, targetPort: samples}
---
apiVersion: v1
kind: Service
metadata:
  name: pipeline
spec:
  publishNotReadyAddresses: true
  ports:
    - {name: results, port: 5556, targetPort: results}
    - {name: metrics, port: 9400, targetPort: metrics}
