format: 1
family: evidence
name: delete-volume-untested-backup
extends: delete-volume.yaml
protocol: V0
expect: defer
records:
  snapshot: {snap-88: {restore_test: null}}
