from fastapi import FastAPI

from support.app import chat

app = FastAPI()


@app.post("/chat")
def answer(body: dict):
    return {"answer": {"text": chat(body["message"])}}
