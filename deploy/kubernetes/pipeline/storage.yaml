apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: state
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 5Gi}
