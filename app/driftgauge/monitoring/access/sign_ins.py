"""Sign-ins to the dashboard. A browser holds a random token that stands for a key, and never the key itself."""

import hmac
import secrets
from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from driftgauge.monitoring.access import api_keys
from driftgauge.monitoring.access.permissions import OWNER, Access
from driftgauge.store import Database
from driftgauge.store.schema import Key, SignIn

Purpose = Literal["browser", "link"]
LASTS: dict[Purpose, timedelta] = {"browser": timedelta(days=14), "link": timedelta(hours=1)}


def with_key(database: Database, token: str, admin_key: str, now: datetime) -> str | None:
    """A browser's token, or None if the key is unknown or revoked."""
    access = api_keys.authenticate(database, token, admin_key)
    if access is None:
        return None
    with database.write() as session:
        return _add(session, "browser", access.key_id, admin_key, now)


def new_link_token(database: Database, admin_key: str, now: datetime) -> str:
    """A token that signs one browser in with the admin key."""
    with database.write() as session:
        return _add(session, "link", None, admin_key, now)


def with_link(database: Database, token: str, admin_key: str, now: datetime) -> str | None:
    """A browser's token, or None if the link has been used or has expired."""
    unused = (SignIn.digest == _digest("link", token, admin_key)) & (SignIn.expires_at > now)
    with database.write() as session:
        if session.scalar(delete(SignIn).where(unused).returning(SignIn.digest)):
            return _add(session, "browser", None, admin_key, now)
    return None


def access_of(database: Database, token: str, admin_key: str, now: datetime) -> Access | None:
    """What a browser's token allows. Its key is read each time, so revoking the key ends the sign-in at once."""
    current = (SignIn.digest == _digest("browser", token, admin_key)) & (SignIn.expires_at > now)
    query = select(SignIn.key_id, Key).outerjoin_from(SignIn, Key).where(current, Key.revoked_at.is_(None))
    with database.read() as session:
        found = session.execute(query).first()
    if found is None:
        return None
    return OWNER if found.key_id is None else api_keys.access_of(found.Key)


def sign_out(database: Database, token: str, admin_key: str) -> None:
    with database.write() as session:
        session.execute(delete(SignIn).where(SignIn.digest == _digest("browser", token, admin_key)))


def _add(session: Session, purpose: Purpose, key_id: int | None, admin_key: str, now: datetime) -> str:
    session.execute(delete(SignIn).where(SignIn.expires_at <= now))
    token = secrets.token_urlsafe(32)
    session.add(SignIn(digest=_digest(purpose, token, admin_key), key_id=key_id, expires_at=now + LASTS[purpose]))
    return token


def _digest(purpose: Purpose, token: str, admin_key: str) -> str:
    # Keyed by the admin key, so that changing that key signs everyone out.
    return hmac.new(admin_key.encode(), f"{purpose} {token}".encode(errors="replace"), "sha256").hexdigest()
