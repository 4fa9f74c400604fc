"""Sends a message by SMTP."""

import base64
import smtplib
import ssl
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from email import policy
from email.headerregistry import Address
from email.message import EmailMessage
from email.utils import formatdate
from urllib.parse import SplitResult, parse_qs, unquote, urlsplit

from monitor_core.alerts.letter import as_html
from monitor_core.alerts.message import Message
from monitor_core.alerts.transport import TIMEOUT_SECONDS, SendError
from monitor_core.config.channels import Channel, bare_address

# RFC 5321, section 4.5.3.2.6: a server may take this long over a message, and giving up sooner sends it twice.
DATA_SECONDS = 600
# The same RFC has a client take this answer to a recipient for 452, too many recipients.
_TOO_MANY = 552


class _SlowReplySmtp(smtplib.SMTP):
    is_handed_over = False

    def getreply(self) -> tuple[int, bytes]:
        code, text = super().getreply()
        # After 354 the message itself is sent, and the next reply is its answer.
        self.is_handed_over = code == 354
        if self.sock:
            self.sock.settimeout(DATA_SECONDS if self.is_handed_over else TIMEOUT_SECONDS)
        return code, text


class _SlowReplySmtpTls(_SlowReplySmtp, smtplib.SMTP_SSL):
    pass


def send(channel: Channel, url: str, message: Message, reached: Sequence[str]) -> None:
    server = urlsplit(url)
    recipients = [address for address in dict.fromkeys(map(bare_address, channel.email)) if address not in reached]
    if not recipients:
        return
    sender = _sender(channel, server)
    mail = compose(message, sender, channel.email)
    port = server.port or (465 if server.scheme == "smtps" else 587 if server.username else 25)
    place = f"{server.hostname}:{port}"
    session = None
    try:
        with closing(session := _connect(server, port)):
            _secure_and_log_in(session, server, place)
            refused = session.send_message(mail, bare_address(sender), recipients)
            # The message is in. A server that hangs up without a goodbye must not get it again.
            with suppress(OSError):
                session.quit()
    except smtplib.SMTPRecipientsRefused as error:
        raise _refusal(place, error.recipients, [], is_partial=bool(reached)) from None
    except smtplib.SMTPAuthenticationError as error:
        # The server's words are left out, as some repeat what they were sent.
        raise SendError(f"{place} refused the login ({error.smtp_code})", transient=error.smtp_code < 500) from None
    except smtplib.SMTPResponseException as error:
        is_content = isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= 500
        raise SendError(
            f"{place} answered {_reply(error.smtp_code, error.smtp_error)}",
            transient=error.smtp_code < 500,
            fault="message" if is_content else "channel",
        ) from None
    except OSError as error:
        if session and session.is_handed_over and isinstance(error.__context__ or error, TimeoutError):
            raise SendError.unanswered(place, DATA_SECONDS) from None
        raise SendError.unreachable(place, error) from None
    if refused:
        raise _refusal(place, refused, [address for address in recipients if address not in refused], is_partial=True)


def compose(message: Message, sender: str, recipients: Sequence[str]) -> EmailMessage:
    mail = EmailMessage(policy.SMTP.clone(cte_type="7bit"))
    # Readers decode whatever looks like an encoded word, and one can hide a line break.
    mail["Subject"] = message.subject.replace("=?", "=\N{ZERO WIDTH SPACE}?")
    mail["From"] = _mailbox(sender, "Driftline")
    mail["To"] = [_mailbox(recipient) for recipient in recipients]
    mail["Date"] = formatdate(usegmt=True)
    mail["Message-ID"] = f"<{message.id}@{bare_address(sender).partition('@')[2]}>"
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(message.plain_text())
    mail.add_alternative(as_html(message), subtype="html")
    return mail


def _mailbox(text: str, default_name: str = "") -> Address:
    user, _, domain = bare_address(text).partition("@")
    return Address(text.rpartition("<")[0].strip(' "') or default_name, user, domain)


def _sender(channel: Channel, server: SplitResult) -> str:
    if given := channel.sender or parse_qs(server.query).get("from", [""])[0]:
        return given
    with suppress(ValueError):
        return bare_address(unquote(server.username or ""))
    return f"driftline@{bare_address(channel.email[0]).partition('@')[2]}"


def _connect(server: SplitResult, port: int) -> _SlowReplySmtp:
    host = server.hostname or ""
    if server.scheme == "smtps":
        return _SlowReplySmtpTls(host, port, timeout=TIMEOUT_SECONDS, context=ssl.create_default_context())
    return _SlowReplySmtp(host, port, timeout=TIMEOUT_SECONDS)


def _secure_and_log_in(session: smtplib.SMTP, server: SplitResult, place: str) -> None:
    session.ehlo_or_helo_if_needed()
    if server.scheme == "smtp" and session.has_extn("starttls"):
        session.starttls(context=ssl.create_default_context())
        session.ehlo()
    if not server.username:
        return
    if not isinstance(session.sock, ssl.SSLSocket):
        raise SendError(f"{place} offers no STARTTLS, so the password was not sent. Use smtps://, or no login")
    user, password = unquote(server.username), unquote(server.password or "")
    if (user + password).isascii():
        session.login(user, password)
        return
    # smtplib takes only ASCII, although the PLAIN mechanism is defined on UTF-8.
    code, reply = session.docmd("AUTH PLAIN", base64.b64encode(f"\0{user}\0{password}".encode()).decode())
    if code != 235:
        raise smtplib.SMTPAuthenticationError(code, reply)


def _refusal(
    place: str, refused: Mapping[str, tuple[int, bytes]], reached: list[str], *, is_partial: bool
) -> SendError:
    causes = ", ".join(f"{address} ({_reply(*reply)})" for address, reply in refused.items())
    transient = any(code < 500 or code == _TOO_MANY for code, _ in refused.values())
    return SendError(
        f"{place} refused {causes}",
        transient=transient,
        refused=list(refused) if is_partial and not transient else (),
        fault="recipients" if is_partial else "channel",
        reached=reached,
    )


def _reply(code: int, text: bytes | str) -> str:
    return f"{code} {text.decode(errors='replace') if isinstance(text, bytes) else text}"
