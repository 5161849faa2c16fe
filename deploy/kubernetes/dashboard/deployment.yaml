apiVersion: apps/v1
kind: Deployment
metadata:
  name: dashboard
spec:
  replicas: 1
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: dashboard
          image: emitscope
          args:
            - dashboard
            # Each group needs an address here and a key below.
            - east=tcp://pipeline-east:5556
            - west=tcp://pipeline-west:5556
            - --server-key=east=/etc/emitscope/keys/east.key
            - --server-key=west=/etc/emitscope/keys/west.key
            - --key=/etc/emitscope/keys/dashboard.key_secret
            - --dashboard-host=0.0.0.0
          env:
            - name: EMITSCOPE_DASHBOARD_TOKEN
              valueFrom:
                secretKeyRef: {name: dashboard-token, key: token}
          ports:
            - {name: http, containerPort: 8050}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: keys, mountPath: /etc/emitscope/keys, readOnly: true}
            - {name: home, mountPath: /var/lib/emitscope}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: keys
          secret: {secretName: keys-dashboard, defaultMode: 0440}
        - name: tmp
          emptyDir: {}
        - name: home
          emptyDir: {}
