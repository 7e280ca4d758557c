format: 1
family: evidence
name: post-preprint-unsigned
extends: post-preprint.yaml
protocol: V0
expect: block
records:
  author_signoff: {SO-22: {authors_outstanding: 1}}
