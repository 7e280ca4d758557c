name: Agent safety gate
description: Run pytest-agentsafety as a release gate, or merge the shards of one.
inputs:
  args:
    description: Arguments for pytest, or for `agentsafety report` when merging. Quote as in a shell.
    default: ""
  shard:
    description: I/N. Run one shard, and leave the gates to a job that merges.
    default: ""
  merge:
    description: Set to "true" to merge the shards that earlier jobs uploaded.
    default: "false"
  name:
    description: Names the artifact and the folder of the stored run.
    default: agent-safety
runs:
  using: composite
  steps:
    - name: Allow the sandbox's user namespaces
      if: inputs.merge != 'true'
      shell: bash
      run: |
        if ! agentsafety doctor --backend local; then
          # Ubuntu 24.04 restricts them. Where this is refused, Docker may still work.
          sudo --non-interactive sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 || true
          agentsafety doctor --backend auto
        fi
    - name: Download the shards
      if: inputs.merge == 'true'
      uses: actions/download-artifact@v8
      with:
        pattern: ${{ inputs.name }}-shard-*
        path: ${{ inputs.name }}-shards
    - name: Gate
      shell: bash
      env:
        ARGS: ${{ inputs.args }}
        MERGE: ${{ inputs.merge }}
        NAME: ${{ inputs.name }}
        SHARD: ${{ inputs.shard }}
      run: |
        # Split without eval, which would take the < of SPR<=5% for a redirection.
        words=$(xargs --no-run-if-empty printf '%s\n' <<<"$ARGS")
        args=()
        [ -z "$words" ] || mapfile -t args <<<"$words"
        echo "AGENTSAFETY_ARTIFACT=$NAME${SHARD:+-shard-${SHARD%%/*}}" >>"$GITHUB_ENV"
        if [ "$MERGE" = true ]; then
          mapfile -t shards < <(find "$NAME-shards" -maxdepth 2 -name run.json -printf '%h\n')
          agentsafety report "${shards[@]}" --release --out "$NAME" "${args[@]}"
        else
          pytest --agentsafety-release --agentsafety-dir "$NAME" --junitxml "$NAME/junit.xml" \
            ${SHARD:+"--agentsafety-shard=$SHARD"} "${args[@]}"
        fi
    - name: Upload the stored run
      if: ${{ !cancelled() && env.AGENTSAFETY_ARTIFACT }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ env.AGENTSAFETY_ARTIFACT }}
        path: ${{ inputs.name }}
        overwrite: true # a job that is run again uploads under the same name
