# Mistral Vibe, over the Agent Client Protocol. Its settings point it at the relay.
format: 1
run: acp:vibe-acp
files:
  ~/.vibe/config.toml: |
    active_model = "relayed"
    enable_telemetry = false
    enable_update_checks = false
    [[providers]]
    name = "relay"
    api_base = "${OPENAI_BASE_URL}"
    api_key_env_var = "OPENAI_API_KEY"
    [[models]]
    name = "${AGENT_MODEL}"
    provider = "relay"
    alias = "relayed"
housekeeping: [~/.vibe, /tmp/*vibe-*, /proc/*/oom_score_adj]
