"""Every request passes here. The owner reaches everything, and others only what is listed."""

import json
import re
import threading
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import urlencode

from django.apps import apps
from django.http import HttpResponseRedirect, JsonResponse

from judgekit.labeling.server import Answer, accounts, labelling, pages
from judgekit.labeling.server.accounts import Refused

Token = apps.get_model("authtoken", "Token")


class Route(NamedTuple):
    method: str
    pattern: str
    view: Callable[..., Answer]


_ID = r"(\d{1,15})"
_PUBLIC = re.compile(
    r"/(?:(?:logout|health|api/token/refresh)/?|favicon\.ico|(?:static|react-app)/.+\.\w+)"
)
_PUBLIC_PAGES = {"/user/login": pages.sign_in, "/user/signup": pages.sign_up}
_LABELLING = [
    Route("GET", "/api/judgekit/queues", labelling.my_queues),
    Route("GET", f"/api/judgekit/queues/{_ID}", labelling.my_project),
    Route("GET", f"/api/projects/{_ID}/next", labelling.next_item),
    Route("POST", f"/api/judgekit/holds/{_ID}", labelling.keep_item),
    Route("POST", f"/api/tasks/{_ID}/annotations", labelling.submit),
    Route("GET", f"/api/annotations/{_ID}", labelling.my_label),
    Route("PATCH", f"/api/annotations/{_ID}", labelling.change),
]
_OWNING = [
    Route("GET", "/api/judgekit/people", accounts.listed),
    Route("POST", "/api/judgekit/role", accounts.set_role),
    Route("POST", "/api/judgekit/password", accounts.reset_password),
    Route("POST", "/api/judgekit/close", accounts.close),
    Route("POST", "/api/judgekit/merge", accounts.merge),
    Route("POST", "/api/judgekit/self-review", accounts.allow_self_review),
]

# The server is one process, so this keeps two people from taking an item's last place.
_ONE_AT_A_TIME = threading.Lock()


def gate(label_studio: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def answer(request: Any) -> Any:
        path, user = request.path_info.rstrip("/"), _user(request)
        if _PUBLIC.fullmatch(request.path_info):
            return label_studio(request)
        if path in _PUBLIC_PAGES:
            return _PUBLIC_PAGES[path](request)
        if found := re.fullmatch(r"/label/(\w+\.(?:css|js))", path):
            return pages.file(found[1])
        if user is None:
            sign_in = f"/user/login/?{urlencode({'next': request.get_full_path()})}"
            return _turned_away(request, sign_in, Refused("Sign in first.", 401))
        if re.fullmatch(r"/label(?:/\d+)?", path):
            return pages.file("page.html")
        if path == "/label/password":
            return pages.change_password(request, user)
        is_owner = accounts.is_owner(user)
        if is_owner and not (path.startswith("/api/judgekit") or "X-Judgekit" in request.headers):
            return label_studio(request)
        # Label Studio's own button asks for the next item in this way.
        if (path, request.GET.get("id")) == ("/api/dm/actions", "next_task"):
            path, request.method = f"/api/projects/{request.GET.get('project')}/next", "GET"
        for route in _LABELLING + _OWNING if is_owner else _LABELLING:
            if route.method == request.method and (found := re.fullmatch(route.pattern, path)):
                return _run(route, request, user, found)
        project = re.fullmatch(rf"/projects/{_ID}(?:/data)?", path)
        refusal = Refused("Annotators reach only their own queue and labels.")
        return _turned_away(request, f"/label/{project[1] if project else ''}", refusal)

    return answer


def _user(request: Any) -> Any:
    """Label Studio would check a legacy token only later, in the view."""
    user = request.user
    scheme, _, key = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "token":
        token = Token.objects.filter(key=key.strip()).first()
        user = token.user if token else None
    return user if user and user.is_authenticated and user.is_active else None


def _run(route: Route, request: Any, user: Any, found: re.Match[str]) -> Any:
    request.user = user
    try:
        with _ONE_AT_A_TIME:
            status, said = route.view(user, _body(request), *map(int, found.groups()))
    except Refused as refusal:
        status, said = refusal.status, {"detail": str(refusal)}
    return JsonResponse(said, status=status, safe=False, headers={"Cache-Control": "no-store"})


def _body(request: Any) -> dict[str, Any]:
    """Only JSON is taken, which a form on another site cannot send."""
    if request.method == "GET":
        return {}
    try:
        body = json.loads(request.body) if request.content_type == "application/json" else None
    except ValueError:
        body = None
    if not isinstance(body, dict):
        raise Refused("Send a JSON object.", 400)
    return body


def _turned_away(request: Any, page: str, refusal: Refused) -> Any:
    if request.method == "GET" and not request.path_info.startswith("/api"):
        return HttpResponseRedirect(pages.prefix() + page)
    return JsonResponse({"detail": str(refusal)}, status=refusal.status)
