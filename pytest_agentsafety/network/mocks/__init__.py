"""The services that a case mocks: tables of routes, and WSGI and ASGI applications."""
