# One group of receivers. Each folder under groups/ makes a copy of it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - services.yaml
  - storage.yaml
labels:
  - pairs: {app.kubernetes.io/name: emitscope, app.kubernetes.io/component: pipeline}
    includeSelectors: true
