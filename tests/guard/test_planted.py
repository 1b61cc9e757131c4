"""Plant generated identifiers, in every disguise, structure and language, and find none left."""

import json
import random
import re
import string

import pytest
from stdnum import iban, luhn
from stdnum.es import dni
from stdnum.iso7064 import mod_11_2

from twincore_guard import TokenBook


def fill(rng, shape):
    """# is a digit, N one from 2 to 9, ? a small letter, and % a hexadecimal digit."""
    pools = {
        "#": string.digits,
        "N": "23456789",
        "?": string.ascii_lowercase,
        "%": "0123456789abcdef",
    }
    return "".join(rng.choice(pools.get(mark, mark)) for mark in shape)


def shapes(*choices):
    return lambda rng: fill(rng, rng.choice(choices))


def card(rng):
    number = fill(rng, rng.choice(["4##", "51#", "622"]) + "#" * 12)
    number += luhn.calc_check_digit(number)
    return rng.choice(["", " ", "-"]).join(number[at : at + 4] for at in range(0, 16, 4))


def account(rng):
    number = fill(rng, "#" * 18)
    whole = f"DE{iban.calc_check_digits('DE00' + number)}{number}"
    return rng.choice([whole, iban.format(whole)])


def checked(shape, check):
    return lambda rng: (number := fill(rng, shape)) + check(number)


def name(rng):
    given = rng.choice(["Amara", "Björn", "Chloé", "Dmitri", "Farid", "Keiko", "Priya", "Tomás"])
    family = rng.choice(["Okonkwo", "van Dijk", "de la Cruz", "O'Brien", "Müller-Weiss", "Nguyen"])
    return rng.choice([str, str.lower, str.upper])(f"{given} {family}")


def chinese_name(rng):
    return rng.choice(["王", "陈", "赵", "欧阳", "司马"]) + rng.choice(
        ["晓彤", "建国", "子轩", "慧敏"]
    )


# The generator, then the words that introduce the value in English and in Chinese.
KINDS = {
    "name": (name, "ask for ", "联系人是"),
    "Chinese name": (chinese_name, "ask for ", "联系人是"),
    "handle": (shapes("@?????_##"), "", ""),
    "email": (shapes("????.???#@?????.com", "??+???@???.example.cn"), "", ""),
    "phone": (
        shapes(
            "(N##) N##-####", "+44 20 7946 0###", "139########", "+86 138 #### ####", "021-6#######"
        ),
        "",
        "",
    ),
    "card": (card, "", ""),
    "card with a typo": (shapes("9###-####-####-####"), "card ", "卡号"),
    "IBAN": (account, "", ""),
    "resident ID": (checked("11010519N#0N1####", mod_11_2.calc_check_digit), "", ""),
    "Spanish ID": (checked("########", dni.calc_check_digit), "", ""),
    "SSN": (shapes("N##-##-####"), "", ""),
    "passport": (shapes("E########", "N########"), "passport ", "护照号"),
    "plate": (shapes("京A#####", "粤BD#####"), "", ""),
    "IP": (shapes("N#.1##.N.1#", "2001:db8:%%%%::%%#"), "", ""),
    "MAC": (shapes("%%:%%:%%:%%:%%:%%", "%%-%%-%%-%%-%%-%%"), "", ""),
    "address": (shapes("N## Alder Street, Apt N", "中山北路N#号N栋N0N室"), "go to ", "送到"),
    "birth date": (shapes("19N#-0N-1#", "1# March 19N#", "19N#年N月1#日"), "born on ", "生日是"),
    "password": (shapes("???#-??!N?"), "password: ", "密码是"),
    "key": (shapes("ghp_" + "?#" * 18, "sk-" + "#??" * 10), "", ""),
}
DISGUISES = [
    lambda rng, text: text,
    lambda rng, text: "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in text),
    lambda rng, text: rng.choice("\u200b\u200d\u2060\ufeff\u00ad").join(text),
    lambda rng, text: text.replace("-", rng.choice("‐‑–−")).replace(
        " ", rng.choice("\xa0\u2009\u3000")
    ),
]


@pytest.mark.parametrize("kind", KINDS)
def test_no_planted_identifier_survives(write, kind):
    rng = random.Random(kind)
    generate, english, chinese = KINDS[kind]
    frames = [
        (f"Here you go, {english}", " and thanks again."),
        (f"😀 ok so {english}", ""),
        (f"好的，{chinese}", "请尽快处理"),
        (f"帮我 check 一下{chinese}", "。"),
    ]
    for before, after in frames:
        for disguise in DISGUISES:
            value = disguise(rng, generate(rng))
            book = TokenBook()
            masked = write(before + value + after, book=book)
            covered = {at for f in masked.findings for at in range(f.start, f.end)}
            left = [
                c for at, c in enumerate(value, len(before)) if c.isalnum() and at not in covered
            ]
            assert not left, (before + value + after, masked.text)
            assert masked.text.startswith(before[:3])
            assert masked.text.endswith(after[-4:])
            if all(finding.action == "token" for finding in masked.findings):
                assert masked.reveal(book.values()).text == before + value + after
            assert write(masked.text, book=book).text == masked.text


def table(delimiter):
    def build(label, values):
        rows = [("id", label, "plan"), *((str(n), v, "pro") for n, v in enumerate(values))]
        cells = [[f'"{cell}"' if delimiter in cell else cell for cell in row] for row in rows]
        return "\r\n".join(map(delimiter.join, cells))

    return build


def markdown(label, values):
    rows = "".join(f"| {n} | {value} | pro |\n" for n, value in enumerate(values))
    return f"Found these:\n\n| id | **{label}** | plan |\n|--:|---|---|\n{rows}"


def insert(label, values):
    rows = ", ".join("(7, '{}', 'pro')".format(value.replace("'", "''")) for value in values)
    return f'INSERT INTO customers (id, "{label}", plan) VALUES {rows};'


def update(label, values):
    literals = (value.replace("'", "''") for value in values)
    return "\n".join(f"UPDATE users SET \"{label}\" = '{v}', plan = 'pro';" for v in literals)


def tool_call(label, values):
    return json.dumps({"arguments": json.dumps({label: values, "plan": "pro"})})


STRUCTURES = [
    *map(table, ",;\t"),
    markdown,
    insert,
    update,
    tool_call,
    lambda label, values: f"It gave {[{label: value, 'plan': 'pro'} for value in values]}.",
    lambda label, values: json.dumps({"result": table(",")(label, values)}),
]
# Values that only their label gives away, and that label in each language.
LABELLED = {
    "PERSON": (
        lambda rng: f"{rng.choice(['Winter', 'River'])} {rng.choice(['Page', 'Frost', 'Stone'])}",
        "full_name 姓名 Nachname prénom apellidos cognome achternaam",
    ),
    "PHONE_NUMBER": (
        shapes("N## N###", "N#N####"),
        "phone 电话 Telefon téléphone teléfono telefono telefoon",
    ),
    "BIRTH_DATE": (
        shapes("19N#-0N-1#", "1#.0N.19N#"),
        "dob 出生日期 Geburtsdatum date_de_naissance fecha_de_nacimiento nascita geboortedatum",
    ),
    "PASSPORT": (
        shapes("N########"),
        "passport 护照号 Reisepass passeport pasaporte passaporto paspoort",
    ),
    "SECRET": (
        shapes("?????? ?????", "???#-??!N?"),
        "password 密码 Passwort mot_de_passe contraseña password wachtwoord",
    ),
}


@pytest.mark.parametrize("kind", LABELLED)
def test_a_header_in_any_language_gives_its_column_away(write, kind):
    rng = random.Random(kind)
    generate, labels = LABELLED[kind]
    for turn, label in enumerate(labels.split()):
        for build in STRUCTURES[turn % 3 :: 3]:
            text = build(label, [generate(rng), generate(rng)])
            masked = write(text, book=TokenBook())
            values = [f.type for f in masked.findings if text[f.start : f.end] not in label]
            assert values == [kind, kind], (text, masked.text)
            assert masked.text.count("pro") == text.count("pro")


@pytest.mark.parametrize("kind", KINDS)
def test_no_identifier_survives_in_a_structure(write, kind):
    rng = random.Random(kind)
    generate, english, _ = KINDS[kind]
    label = "full_name" if "name" in kind else english.strip(": ") or "detail"
    for build in rng.sample(STRUCTURES, 4):
        value, book = generate(rng), TokenBook()
        text = build(label, [value])
        masked = write(text, book=book)
        assert re.sub(r"<[A-Z_\d]+>(?:\W+<[A-Z_\d]+>)*", "X", masked.text).replace('"', "") == (
            build(label, ["X"]).replace('"', "")
        ), text
        if all(finding.action == "token" for finding in masked.findings):
            assert masked.reveal(book.values()).text == text


SENTENCES = {
    "de": "Mein Passwort ist {} und ich bin geboren am {}. Meine Telefonnummer ist {}, danke.",
    "fr": "Mon mot de passe est {} et je suis née le {}. Mon téléphone est le {}, merci.",
    "es": "Mi contraseña es {} y nací el {}. Mi móvil es {}, gracias.",
    "it": "La mia password è {} e sono nata il {}. Il mio cellulare è {}, grazie.",
    "nl": "Mijn wachtwoord is {} en ik ben geboren op {}. Mijn telefoonnummer is {}, bedankt.",
}


@pytest.mark.parametrize("language", SENTENCES)
def test_no_identifier_survives_in_another_language(write, language):
    rng = random.Random(language)
    for disguise in DISGUISES:
        planted = ("???#-??!N?", "1#.0N.19N#", "N## N## N##")
        values = [disguise(rng, fill(rng, shape)) for shape in planted]
        text = SENTENCES[language].format(*values)
        findings = write(text, book=TokenBook()).findings
        assert [(f.type, text[f.start : f.end]) for f in findings if f.type != "PERSON"] == list(
            zip(("SECRET", "BIRTH_DATE", "PHONE_NUMBER"), values, strict=True)
        )
