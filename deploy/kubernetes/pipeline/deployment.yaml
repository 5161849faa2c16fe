apiVersion: apps/v1
kind: Deployment
metadata:
  name: pipeline
spec:
  # A stream's frames must all meet in one place, so scale by adding groups.
  replicas: 1
  strategy: {type: Recreate}
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9400"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: pipeline
          image: emitscope-gpu
          args:
            - run
            - --device=cuda
            - --source=push:tcp://0.0.0.0:5555
            - --publish=tcp://0.0.0.0:5556
            - --key=/etc/emitscope/keys/pipeline.key_secret
            - --allow=/etc/emitscope/keys
            - --history=/var/lib/emitscope/history.sqlite
            - --metrics-host=0.0.0.0
            - --no-dashboard
          ports:
            - {name: samples, containerPort: 5555}
            - {name: results, containerPort: 5556}
            - {name: metrics, containerPort: 9400}
          resources:
            requests: {cpu: "4", memory: 4Gi, nvidia.com/gpu: 1}
            # The threads are sized to the CPU limit. Without one they would be sized to the node.
            limits: {cpu: "4", memory: 8Gi, nvidia.com/gpu: 1}
          # The first start builds TensorRT plans.
          startupProbe:
            httpGet: {path: /health, port: metrics}
            periodSeconds: 5
            failureThreshold: 120
          # The pipeline restarts its own stages. This is for when that has not helped.
          livenessProbe:
            httpGet: {path: /health, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /ready, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: keys, mountPath: /etc/emitscope/keys, readOnly: true}
            - {name: state, mountPath: /var/lib/emitscope}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: keys
          secret: {secretName: named-by-each-group, defaultMode: 0440}
        - name: state
          persistentVolumeClaim: {claimName: state}
        - name: tmp
          emptyDir: {}
