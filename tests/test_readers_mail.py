from email.message import EmailMessage

import pytest
from reading import one, pdf, read

from graphmem import limits
from graphmem.readers import Problem, Skipped

OPENING = "From: Zoë Ng <Zoe@example.com>; To: bo@example.com; Subject: "


def mail(text="Hello", subject="Berths", subtype="plain", **headers):
    message = EmailMessage()
    message["From"], message["To"] = "Zoë Ng <Zoe@example.com>", "bo@example.com"
    message["Subject"], message["Date"] = subject, "Tue, 10 Mar 2026 19:30:00 -0800"
    for name, value in headers.items():
        message[name.replace("_", "-")] = value
    message.set_content(text, subtype=subtype, charset="iso-8859-15", cte="base64")
    return message


def mbox(*messages):
    return b"".join(b"From a@b Tue Mar 10 19:30:00 2026\n%b\n" % bytes(m) for m in messages)


def test_a_message_has_its_sender_date_subject_and_thread():
    source = one("a.eml", bytes(mail("5 € a night", "Café", References="<1@x> <2@x>")))
    assert (source.id, source.title) == ("a.eml", "Café")
    assert source.text == f"{OPENING}Café\n\n5 € a night"
    assert source.timestamp.isoformat() == "2026-03-10T19:30:00-08:00"
    assert (source.metadata["sender"], source.metadata["thread"]) == ("zoe@example.com", "1@x")


@pytest.mark.parametrize(
    ("text", "subtype"),
    [
        ("Yes.\n\nAt noon.\n\nOn 9 March 2026, Bo <bo@example.com> wrote:\n> Old\n> news", "plain"),
        ("On 9 March 2026, Bo wrote:\n> Old?\n\nYes.\n\n> Old, when?\n\nAt noon.", "plain"),
        ("Yes.\n\nAt noon.\n\nAm 9.3.2026 um 10:00 schrieb Bo:\n> Old", "plain"),
        ("Yes.\n\nAt noon.\n\nFrom: Bo\nSent: Monday\nTo: Zoë\nSubject: Berths\n\nOld", "plain"),
        ("Yes.\n\nAt noon.\n\n-----Original Message-----\nFrom: Bo\n\nOld\n> Older", "plain"),
        ("<p>Yes.<p>At noon.<div>On Monday, Bo wrote:<blockquote>Old</blockquote></div>", "html"),
    ],
)
def test_quoted_history_is_left_out(text, subtype):
    source = one("a.eml", bytes(mail(text, "Re: Berths", subtype)))
    assert source.text == f"{OPENING}Re: Berths\n\nYes.\n\nAt noon."


@pytest.mark.parametrize(
    ("subject", "text"),
    [
        (
            "Fwd: Berths",
            "See.\n\n---------- Forwarded message ----------\nFrom: Al\nTo: Zoë\n\nNew",
        ),
        ("Rules", "The law says:\n\n> New"),
    ],
)
def test_what_is_forwarded_or_cited_is_kept(subject, text):
    assert one("a.eml", bytes(mail(text, subject))).text.endswith("New")


def test_attachments_are_read_as_files_with_the_emails_date():
    message = mail(Message_ID="<1@x>")
    message.add_alternative("<p>Hello</p>", subtype="html")
    files = [("a.pdf", pdf([(50, 700, "Plan")]).encode()), ("a.pdf", b"broken")]
    files += [("b.zip", bytes(99)), ("../c.csv", b"id,text\nhandbook,Row")]
    for name, data in files:
        message.add_attachment(data, "application", "octet-stream", filename=name)
    message.add_attachment(mail("Inner", "Earlier"))
    body, plan, broken, binary, row, inner = read("m.eml", bytes(message), metadata={"acl": "red"})
    assert body.text.count("Hello") == 1
    assert (plan.id, plan.text, plan.timestamp) == ("m.eml/a.pdf", "Plan", body.timestamp)
    assert plan.metadata.items() >= {"thread": "1@x", "attached_to": "m.eml", "acl": "red"}.items()
    assert (type(broken), broken.where, type(binary)) == (Problem, "m.eml, a.pdf", Skipped)
    assert row.text == "Row\n\nid: handbook"
    assert row.id == "m.eml/c.csv#handbook"
    assert (inner.title, inner.metadata["subject"]) == ("Earlier", "Earlier")


def test_spaces_after_a_header_do_not_leave_the_body_encoded():
    data = bytes(mail()).replace(b"base64\n", b"base64 \n")
    assert one("a.eml", data).text.endswith("Hello")


def test_attachments_nest_only_so_deep():
    message = mail()
    for _ in range(limits.ATTACHMENT_DEPTH + 1):
        inner, message = message, mail()
        message.add_attachment(inner)
    *sources, problem = read("a.eml", bytes(message))
    assert len(sources) == limits.ATTACHMENT_DEPTH + 1
    assert "nest at most" in problem.cause


def test_a_mailbox_gives_a_source_to_a_message_whose_id_survives_a_deletion():
    first, second = mail("One", Message_ID="<1@x>"), mail("Two", In_Reply_To="<1@x>")
    plain = b"Subject: Three\n\n>From here on\nFrom there too\n"
    found = read("a.mbox", mbox(first, second, b"no headers\n", first, plain))
    assert [getattr(item, "title", None) for item in found] == ["Berths", "Berths", None, "Three"]
    assert found[0].metadata["thread"] == found[1].metadata["thread"] == "1@x"
    assert found[2].where == "a.mbox, message 3"
    assert found[3].text.endswith("From here on\nFrom there too")
    assert one("a.mbox", mbox(second)).id == found[1].id


@pytest.mark.parametrize("subtype", ["plain", "html"])
def test_a_message_without_a_body_keeps_its_subject_and_attachments(subtype):
    message = mail()
    message.set_content(b"", "text", subtype)
    message.add_attachment("Berth 4 is free.", filename="berths.txt")
    body, attached = read("a.eml", bytes(message))
    assert body.text == f"{OPENING}Berths; Attachments: berths.txt"
    assert attached.text.strip() == "Berth 4 is free."


def test_html_that_goes_on_after_the_body_is_kept():
    message = mail()
    message.add_attachment("<p>Bring <b>rope</b>.</p>", subtype="html", disposition="inline")
    assert one("a.eml", bytes(message)).text.split()[-3:] == ["Hello", "Bring", "rope."]


def test_a_report_on_a_failed_delivery_is_part_of_its_message():
    data = (
        "Subject: Returned\nContent-Type: multipart/report; boundary=B\n\n--B\n\nNot sent.\n--B\n"
        "Content-Type: message/delivery-status\n\nReporting-MTA: Kaià\n\nStatus: 5.2.2\n--B--\n"
    )
    text = one("a.eml", data).text
    assert text.startswith("Subject: Returned\n\nNot sent.")
    assert text.endswith("Status: 5.2.2")
