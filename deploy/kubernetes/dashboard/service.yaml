apiVersion: v1
kind: Service
metadata:
  name: dashboard
spec:
  ports:
    - {name: http, port: 8050, targetPort: http}
