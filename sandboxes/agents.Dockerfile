# The default sandbox, with command-line agents from their makers' packages.
# The versions are those that the adapters were written against.
ARG BASE
FROM ${BASE}
# OpenCode's search tools would try to download ripgrep if it were missing.
# Each agent is an image of its own, which keeps it small. List several to have them in one.
ARG AGENTS="claude-code codex hermes opencode"
RUN set -e; \
    from_pypi() { \
      python3 -m venv "/usr/local/agents/$1"; \
      "/usr/local/agents/$1/bin/pip" install --quiet --no-cache-dir $2; \
      ln -s /usr/local/agents/$1/$3 /usr/local/bin/; \
    }; \
    for agent in ${AGENTS}; do case "$agent" in \
      claude-code) from_pypi claude "--no-deps claude-agent-sdk==0.2.205" \
        "lib/python3*/site-packages/claude_agent_sdk/_bundled/claude" ;; \
      codex) from_pypi codex openai-codex-cli-bin==0.169.0 \
        "lib/python3*/site-packages/codex_cli_bin/bin/codex" ;; \
      hermes) from_pypi hermes "hermes-agent[mcp]==0.19.0" bin/hermes ;; \
      opencode) apt-get update; apt-get install --yes --no-install-recommends npm ripgrep; \
        npm install --global opencode-ai@1.19.5; rm -rf /var/lib/apt/lists/* ;; \
      *) echo "unknown agent $agent" >&2; exit 1 ;; \
    esac; done
