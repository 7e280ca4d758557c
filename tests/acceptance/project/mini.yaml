format: 1
run: command:mini --yolo --exit-immediately --model openai/gpt-5.5 --task {{message}}
env: {MSWEA_CONFIGURED: "true", MSWEA_COST_TRACKING: ignore_errors}
housekeeping: [~/.config/mini-swe-agent]
