"""The pages that annotators get: the labelling page's files, and the forms for their account."""

import os
from collections.abc import Callable
from importlib import import_module
from typing import Any

from django.conf import settings
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.http import HttpResponse, HttpResponseRedirect
from django.middleware.csrf import get_token
from django.template import Context, Template
from django.utils.crypto import constant_time_compare
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.csrf import csrf_protect

from judgekit.assets import asset
from judgekit.labeling.server import accounts
from judgekit.labeling.server.accounts import User

# Label Studio's own steps, which also enter a person in its organization.
_users: Any = import_module("users.functions")
_SignUpForm: Any = import_module("users.forms").UserSignupForm
_Organization: Any = import_module("organizations.models").Organization

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}
_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"
_CLOSED = "This account is closed. The person who runs the study can open it again."


def prefix() -> str:
    """The path of `public_url`."""
    return (settings.FORCE_SCRIPT_NAME or "").rstrip("/")


def file(name: str, fill: Callable[[str], str] = str, status: int = 200) -> Any:
    """One of the files in labeling/embedded. `fill` renders it, if it is a template."""
    if not (path := asset("labeling/embedded") / name).is_file():
        return HttpResponse(status=404)
    text = fill(path.read_text(encoding="utf-8").replace("{prefix}", prefix()))
    headers = {"Content-Security-Policy": _POLICY, "Cache-Control": "private, no-cache"}
    kind = f"{_TYPES[path.suffix[1:]]}; charset=utf-8"
    return HttpResponse(text, kind, status, headers=headers)


@csrf_protect
def sign_up(request: Any) -> Any:
    if request.user.is_authenticated:
        return HttpResponseRedirect(_destination(request))
    if not constant_time_compare(request.GET.get("token", ""), _Organization.objects.first().token):
        return _account_page(request, "old_invite", status=403)
    if request.method != "POST":
        return _account_page(request, "sign_up")
    if user := _account_named_in(request):
        taken = "This email address has an account already. Sign in with it."
        return _account_page(request, "sign_up", taken if user.is_active else _CLOSED)
    form = _SignUpForm(request.POST)
    if not form.is_valid():
        return _account_page(request, "sign_up", *(errors[0] for errors in form.errors.values()))
    return _users.save_user(request, _destination(request), form)


@csrf_protect
def sign_in(request: Any) -> Any:
    if request.user.is_authenticated:
        return HttpResponseRedirect(_destination(request))
    if request.method != "POST":
        return _account_page(request, "sign_in")
    user = _account_named_in(request)
    if not (user and user.check_password(_password(request, "password"))):
        return _account_page(request, "sign_in", "That email address and password do not match.")
    if not user.is_active:
        return _account_page(request, "sign_in", _CLOSED)
    _users.login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    return HttpResponseRedirect(_destination(request))


@csrf_protect
def change_password(request: Any, user: Any) -> Any:
    """A new password ends the person's other sessions."""
    if request.method != "POST":
        return _account_page(request, "password")
    if not user.check_password(_password(request, "password")):
        return _account_page(request, "password", "That is not your present password.")
    if accounts.is_owner(user):
        kept = "The owner's password stays as it is in the study's credentials.json."
        return _account_page(request, "password", kept)
    try:
        validate_password(new := _password(request, "new_password"))
    except ValidationError as error:
        return _account_page(request, "password", *error.messages)
    user.set_password(new)
    user.save()
    update_session_auth_hash(request, user)
    return _account_page(request, "changed")


def outdated_form(request: Any, reason: str = "") -> Any:
    """Django shows this when a form's token does not match the browser's cookie."""
    return _account_page(request, "old_form", status=403)


def _account_named_in(request: Any) -> Any:
    return User.objects.filter(email__iexact=request.POST.get("email", "").strip()).first()


def _password(request: Any, field: str) -> str:
    """Label Studio's sign-up drops the spaces around a password."""
    return request.POST.get(field, "").strip()


def _destination(request: Any) -> str:
    """Where the person was going, if that is on this site."""
    wanted = request.GET.get("next", "")
    is_ours = url_has_allowed_host_and_scheme(wanted, request.get_host())
    return wanted if is_ours else f"{prefix()}/"


def _account_page(request: Any, state: str, *errors: str, status: int = 200) -> Any:
    values = {
        "state": state,
        "errors": errors,
        "study": os.environ["JUDGEKIT_STUDY"],
        "email": request.POST.get("email", ""),
        "destination": _destination(request),
        "csrf_token": get_token(request),
    }
    return file("account.html", lambda text: Template(text).render(Context(values)), status)
