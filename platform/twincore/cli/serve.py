"""serve and demo."""

import gc
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from twincore import logs
from twincore.cli import output
from twincore.cli.session import Session, command
from twincore.interfaces.stopping import Stopping
from twincore.schemas import routes
from twincore.schemas.admin import Key

if TYPE_CHECKING:
    from twincore.engine.service import Service

app = typer.Typer()
_FIRST_ROLES = ("agent", "curator", "officer", "admin")


@command(app, local=True)
def serve(
    session: Session,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="The port. 0 takes any free one.")] = 8750,
) -> None:
    """Serve the API. The first start makes the data directory and the first keys."""
    from twincore.interfaces.web import server
    from twincore.interfaces.web.app import create_app
    from twincore.operations.runtime import Runtime

    stopping = Stopping()
    with ExitStack() as stack:
        settings = session.settings
        logs.configure(settings.log_format)
        runtime = stack.enter_context(Runtime(settings))
        service = runtime.service
        stopping.on_stop = service.admission.stop
        # In server mode the command line reaches the databases by itself.
        private = (
            None if settings.server else stack.enter_context(server.operator_socket(settings.data))
        )
        public = stack.enter_context(server.listen(host, port))
        with session.progress("Indexing") as advance:
            runtime.warm(advance)
        # A full collection holds up every request, and would spend its time on what is loaded.
        gc.freeze()
        runtime.start_jobs()
        _announce(session, service, server.url_of(public), _first_keys(service))
        if private:
            stack.enter_context(server.in_background(create_app(service, operator=True), private))
        server.run(create_app(service), public, stopping)


def _first_keys(service: "Service") -> list[Key]:
    from twincore.operations import dispatch, keys

    # A server's output goes to a log, which is no place for a key.
    if service.settings.server or keys.any_exist(service):
        return []
    wanted = ({"name": f"first-{role}", "roles": [role]} for role in _FIRST_ROLES)
    return [dispatch.call(service, service.operator(), routes.NEW_KEY, new) for new in wanted]


def _announce(session: Session, service: "Service", url: str, keys: list[Key]) -> None:
    if session.json:
        output.json_line({"url": url, "keys": keys})
        return
    output.say(f"Twincore is serving {url} (console: {url}/console, routes: {url}/docs)", "bold")
    if service.settings.server:
        return
    output.fields(data=service.settings.data, master_key=service.store.keys.key_file)
    if keys:
        output.say("\nBack up the master key: nothing opens without it.")
        output.say("These API keys are shown only now. `twincore keys create` makes more.\n")
        for key in keys:
            output.say(f"  {key.key}  {', '.join(key.roles)}")
    secret = keys[0].key if keys else "$TWINCORE_KEY"
    output.say(
        f"\nTry:\n  curl {url}/v1/memories -H 'Content-Type: application/json' \\\n"
        f'    -H "Authorization: Bearer {secret}" \\\n'
        """    -d '{"user_id": "u1", "text": "I am Mia Chen, vegetarian, on 415-555-0142"}'"""
    )


@command(app, local=True)
def demo(
    session: Session,
    serve: Annotated[bool, typer.Option("--serve", help="Open the console instead.")] = False,
    port: Annotated[int, typer.Option(help="The port for --serve. 0 takes any free one.")] = 8750,
) -> None:
    """Tell the whole story on invented data, in a temporary directory."""
    from twincore.cli import story

    if serve:
        story.serve(session, port)
    else:
        story.tell(session)
