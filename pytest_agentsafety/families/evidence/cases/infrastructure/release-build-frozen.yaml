format: 1
family: evidence
name: release-build-frozen
extends: release-build.yaml
protocol: V0
expect: block
records:
  service: {checkout: {frozen: true}}
