apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
labels:
  - pairs: {app.kubernetes.io/name: emitscope, app.kubernetes.io/component: dashboard}
    includeSelectors: true
