"""The desk as a web application."""

from fastapi import FastAPI

from service.settings import Settings


def create_desk(settings: Settings) -> FastAPI:
    return FastAPI(title="Dustcast", docs_url=None, redoc_url=None, openapi_url="/api/openapi.json")
