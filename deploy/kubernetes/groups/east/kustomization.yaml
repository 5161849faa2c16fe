apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../pipeline]
nameSuffix: -east
labels:
  - {pairs: {app.kubernetes.io/instance: east}, includeSelectors: true}
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: replace, path: /spec/template/spec/volumes/0/secret/secretName, value: keys-east}
      # A receiver that the pipeline connects to:
      # - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--source=gnuradio:tcp://roof:5000,rate=2M"}
