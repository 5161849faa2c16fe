apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../pipeline]
nameSuffix: -west
labels:
  - {pairs: {app.kubernetes.io/instance: west}, includeSelectors: true}
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: replace, path: /spec/template/spec/volumes/0/secret/secretName, value: keys-west}
