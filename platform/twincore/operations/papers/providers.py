"""The outside services that a deployment is set to send masked text to."""

from urllib.parse import urlsplit

from twincore.settings import Settings


def configured(settings: Settings) -> dict[str, str]:
    """Each one's host, by its job. The rest of an address may hold a password."""
    urls = {
        "gateway": settings.upstream_url,
        "facts": settings.llm_url,
        "embedder": settings.embedder_url,
    }
    return {job: urlsplit(url).netloc.rpartition("@")[2] for job, url in urls.items() if url}
