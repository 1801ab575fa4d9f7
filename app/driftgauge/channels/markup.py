"""A message's text in the markup that a service reads, with users' words as plain words and our link as a link."""

import html
import re
from collections.abc import Callable
from typing import Any, NamedTuple

_UNSEEN = "\u200b"  # A zero-width space.
# These read even plain text as Markdown, but keep its line ends and find its links.
_CHAT_MARKDOWN = {"Discord", "Fluxer", "Guilded", "Mattermost", "Rocket.Chat", "Zulip"}
# Within a word, an underscore is no markup anywhere.
_LOOSE_UNDERSCORE = r"(?<![^\W_])_|_(?![^\W_])"


class Markup(NamedTuple):
    """`format` is Apprise's name for it."""

    format: str = "text"
    escape: Callable[[str], str] = str
    link: Callable[[str], str] = str
    line_end: str = "\n"


PLAIN = Markup()


def markup_for(plugin: Any, service: str) -> Markup:
    """We write it ourselves, since Apprise escapes links too, and passes text to Telegram as if it were HTML."""
    if service == "Google Chat":
        # Its markup has no escapes and no entities, so it must pass Apprise's Markdown converter by.
        plugin.notify_format = "text"
        return Markup(escape=_for_google_chat)
    wanted = plugin.resolve_format("text")
    if wanted == "html":
        return Markup("html", lambda text: _as_html(_inert(text)), _as_html, "<br />")
    if wanted == "markdown":
        return Markup("markdown", _as_markdown, _as_bare_link, "\n\n")
    if service in _CHAT_MARKDOWN:
        return Markup(escape=_as_markdown)
    return PLAIN if hasattr(plugin, "smtp_host") else Markup(escape=_inert)


def _inert(text: str) -> str:
    """Chat services act on mentions, links and Teams' {{DATE()}} even in plain text."""
    return re.sub(r"@|:(?=//)|\](?=\()|\{(?=\{)", rf"\g<0>{_UNSEEN}", text)


def _as_html(text: str) -> str:
    return html.escape(text, quote=False)


def _as_markdown(text: str) -> str:
    return re.sub(rf"[\\*~`|<>\[\]]|&(?=#?\w+;)|{_LOOSE_UNDERSCORE}", r"\\\g<0>", _inert(text))


def _as_bare_link(url: str) -> str:
    """A backslash would become part of the address."""
    return re.sub(_LOOSE_UNDERSCORE, "%5F", url)


def _for_google_chat(text: str) -> str:
    return re.sub(rf"[*~`]|<(?=users/|[^<>]*\|)|{_LOOSE_UNDERSCORE}", rf"{_UNSEEN}\g<0>{_UNSEEN}", _inert(text))
