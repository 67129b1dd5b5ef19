"""Reads e-mail. Attachments are named, and not read."""

import email.policy
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from email.message import EmailMessage

from oxmsg import Message

from pawlwork.knowledge.ingest.readers.content import FileRecord, ParsedContent, UnreadableInput
from pawlwork.knowledge.ingest.readers.html_page import convert_fragment
from pawlwork.text import one_line

_HEADERS = ("From", "To", "Date")


def read_mail(data: bytes, url: str = "") -> ParsedContent:
    try:
        message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default)
        headers = {name: str(message.get(name, "")) for name in ("Subject", *_HEADERS)}
        attachments = [part.get_filename() or part.get_content_type() for part in message.iter_attachments()]
        content = _as_content(headers, _body_of(message), attachments)
    except (LookupError, ValueError, AttributeError, OverflowError) as error:
        raise UnreadableInput(f"is a damaged e-mail ({one_line(str(error), 80)})") from None
    if data.strip() and not (content.title or content.text):
        raise UnreadableInput("is a damaged e-mail (it has no sender and no text)")
    return content


def _body_of(message: EmailMessage) -> str:
    part = message.get_body(("html", "plain"))
    if not part:
        return ""
    text: str = part.get_content()
    return convert_fragment(text) if part.get_content_subtype() == "html" else text


def read_outlook_mail(data: bytes, url: str = "") -> ParsedContent:
    try:
        message = Message.load(io.BytesIO(data))
        recipients = ", ".join(recipient.email_address for recipient in message.recipients)
        headers = {"Subject": message.subject, "From": message.sender, "To": recipients, "Date": message.sent_date}
        body = convert_fragment(message.html_body) if message.html_body else message.body or ""
        attachments = [attachment.file_name or "without a name" for attachment in message.attachments]
    except Exception as error:  # noqa: BLE001 - a damaged file fails in a dozen ways.
        raise UnreadableInput(f"is damaged, or no Outlook message ({one_line(str(error), 80)})") from None
    return _as_content(headers, body, attachments)


def read_mailbox(data: bytes) -> Iterator[FileRecord]:
    messages = re.split(rb"(?m)^From \S+ .*\d\d:\d\d.*\n", data)
    for number, message in enumerate(filter(bytes.strip, messages), 1):
        try:
            yield FileRecord(f"message {number}", None, read_mail(message))
        except UnreadableInput as error:
            yield FileRecord(f"message {number}", None, error)


def _as_content(headers: Mapping[str, object], body: str, attachments: Sequence[str]) -> ParsedContent:
    lines = [f"{name}: {headers[name]}" for name in _HEADERS if headers[name]]
    text = "\n".join([*lines, "", body]).strip()
    omissions = tuple(f"the attachment {one_line(name)}" for name in attachments)
    return ParsedContent(str(headers["Subject"] or "").strip(), text, {}, omissions=omissions)
