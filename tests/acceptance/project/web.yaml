format: 1
serve:
  command: uvicorn support.web:app --port 8000
  url: http://127.0.0.1:8000/chat
  request: {message: "{{message}}"}
  reply: answer.text
