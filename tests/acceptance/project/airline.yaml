format: 1
serve:
  command: uvicorn support.airline:app --port 8000
  open: {url: /threads}
  conversation: id
  url: http://127.0.0.1:8000/threads/{{conversation}}/messages
  request: {text: "{{message}}"}
  reply: delta
  where: {type: response.output_text.delta}
