"""What a shop's support desk stores. In each text, ⟦ ⟧ marks exactly what has to be masked."""

import re

import pytest

from twincore_guard import TokenBook, VaultValue

MARKED = [
    # A header says, in any of the languages, that a number is an order's.
    "Bestellnr;Telefon;Betrag\n0301234567;⟦0171 2345678⟧;12,50\n0301234568;⟦0351 123456⟧;9,00",
    "teléfono,pedido,importe\n⟦612345678⟧,712345678,5\n⟦698765432⟧,798765432,6",
    "n° commande;montant;statut\n0612457893;5;ok\n0612457894;6;ok",
    "factuurnummer,bedrag,status\n0612345679,5,ok\n0612345670,6,ok",
    "id,teléfono de envío,importe\n1,⟦612345678⟧,5\n2,⟦698765432⟧,6",
    "status,reference,amount\nok,⟦4111111111111111⟧,1\nok,⟦13812345678⟧,2",
    "Name,Price\nDesk lamp,20\nOak table,300",
    "first,last\n⟦Morgan⟧,⟦Stanley⟧\n⟦Hope⟧,⟦Baker⟧",
    '{"first": "Introduction", "last": "Appendix"}',
    # Goods and their makers.
    '{"product_name": "Billy", "brand": "Tommy Hilfiger", "buyer": "⟦Ingrid Solheim⟧"}',
    "| Cliente | Prodotto | Prezzo |\n|---|---|---|\n| ⟦Bianca Neri⟧ | Moka Bialetti | 20 |",
    '{"product": "Engraved pen for ⟦Ingrid Solheim⟧"}',
    '{"product": "Name plate ⟦Anna Schmidt⟧"}',
    # An address in several fields.
    '{"Straße": "⟦Am Markt⟧", "Hausnummer": "⟦3⟧", "Ort": "Dresden"}',
    '{"address": {"street": "⟦Larch Close⟧", "house_number": ⟦14⟧}, "qty": 14}',
    "status,huisnummer,aantal\nopen,⟦123⟧,1\nopen,⟦7a⟧,2",
    '{"street": "", "house_number": null, "billing_street": "{{street}}"}',
    # An address needs a house, which an order's number or an amount is not.
    "colis 6A12345678901, facture 0123456789",
    "número de seguimiento 0034 5678 9012, referencia 912 345 678",
    "partita IVA 00743110157, fattura n. 0001234567",
    "spedito via corriere 2 giorni fa",
    "send the parcel to ⟦12 times square, new york⟧",
    # A statement's columns label its values, however it names its tables.
    "SELECT * FROM customers c WHERE c.last_name IN ('⟦Baker⟧', '⟦King⟧') AND c.ssn = ⟦536904417⟧",
    "SELECT 1 FROM a JOIN b ON a.id = b.a_id WHERE b.last_name IN ('⟦Baker⟧', '⟦Cook⟧')",
    # Code and logs.
    "@login_required\n@csrf_exempt\ndef pay(request):\n    pass",
    "⟦@zorvath77⟧\nclass starts at nine",
    "SELECT id FROM customers WHERE phone = ? AND password = :pw AND id = 4",
    "UPDATE customers SET password = @p1 WHERE id = @p2",
    "INSERT INTO customers (email, phone) VALUES (@email, @phone)",
    "password = ⟦@plum77⟧",
    '⟦198.51.100.7⟧ "Mozilla/5.0 (Windows NT 10.0) Chrome/122.0.0.0 Safari/537.36 Edg/122.0.0.0"',
    "GET /Hosts/⟦198.51.100.7⟧",
    '{"next_page_token": "CiAKGjBpNDd2Nmp2Zml2", "token": "⟦a8f3kd92mfk3⟧"}',
    '{"nextPageToken": "CiAKGjBpNDd2Nmp2Zml2", "page_token": "⟦a8f3kd92mfk3⟧"}',
    # A firm's own details.
    "USt-IdNr. DE123456789, Steuer-ID ⟦86095742719⟧",
    "Bitte den Ausweis mitbringen, Mo-Fr 08.00-18.00 Uhr",
]


@pytest.mark.parametrize("marked", MARKED)
def test_people_are_masked_and_the_rest_is_left(write, marked):
    text = re.sub("[⟦⟧]", "", marked)
    found = [text[each.start : each.end] for each in write(text).findings]
    assert found == re.findall("⟦(.*?)⟧", marked)


def test_an_address_in_metadata_fields_is_masked(write, book):
    given = {"street": "Larch Close", "house_number": 14, "qty": 14}
    masked = write("moved", metadata=given)
    assert masked.metadata == {
        "street": "<STREET_ADDRESS_1>",
        "house_number": "<STREET_ADDRESS_2>",
        "qty": 14,
    }
    assert masked.reveal(book.values()).metadata == given


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("Jürgen Müller", "Juergen Mueller", True),
        ("Juergen Mueller", "Jürgen Müller", True),
        ("Jürgen Müller", "Jurgen Muller", True),
        ("Jürgen Müller", "Juergen", True),
        ("Michael Weber", "Michal Weber", False),
        ("Jürgen Müller", "MÜLLER, Jürgen", True),
        ("van der Berg, Sanne", "Sanne van der Berg", True),
        ("García López, María José", "María José García López", True),
        ("Müller, Jürgen", "Müller, Anna", False),
        ("John Smith, Jr.", "John Smith", True),
        ("María José García López", "Maria Jose", True),
        ("María José García López", "María José García", True),
        ("María José García López", "María José Ruiz", False),
        ("Sanne van der Berg", "S. van der Berg", True),
        ("Sanne van der Berg", "T. van der Berg", False),
        ("Priya Raman", "Raman", False),
    ],
)
def test_a_name_keeps_its_token_as_forms_write_it(write, book, first, second, same):
    masked = [write("hello", metadata={"full_name": name}) for name in (first, second)]
    tokens = [each.metadata["full_name"] for each in masked]
    assert tokens == ["<PERSON_1>", "<PERSON_1>" if same else "<PERSON_2>"]
    assert masked[1].reveal(book.values()).metadata == {"full_name": second}


def test_an_initial_that_two_people_share_names_neither(write):
    write("I met Sanne van der Berg and Stefan van der Berg")
    assert write("x", metadata={"full_name": "S. van der Berg"}).metadata == {
        "full_name": "<PERSON_3>"
    }


def test_a_known_person_is_masked_by_initial_and_surname(write):
    write("Present: Sanne van der Berg and Alice Long")
    text = "rekening NL91 ABNA 0417 1643 00 tnv S. van der Berg"
    assert write(text, book=TokenBook()).text.endswith("Berg")
    assert write(text).text == "rekening <IBAN_CODE_1> tnv <PERSON_1>"
    assert write("A long wait, and a long queue").text == "A long wait, and a long queue"


def test_a_search_finds_both_tokens_of_a_name_that_was_stored_under_two(query):
    names = enumerate(["Jürgen Müller", "Juergen Mueller"], 1)
    book = TokenBook(VaultValue(n, "PERSON", n, name) for n, name in names)
    for name in ("Jürgen Müller", "Juergen Mueller"):
        assert query(f"I met {name}", book=book).text == "I met <PERSON_1> <PERSON_2>"


def test_a_country_number_keeps_its_token_in_any_layout(make_guard, write):
    guard = make_guard(countries=["UK_NHS"])
    for number in ("943 476 5919", "9434765919", "943-476-5919"):
        assert write(f"NHS number {number}", guard=guard).text == "NHS number <UK_NHS_1>"


def test_a_particle_does_not_split_a_name(write):
    masked = write("ciao sono giuseppe d'angelo, ordine 3471234567 non arrivato")
    assert masked.text.count("<PERSON") == 1
    assert masked.text.endswith("<PERSON_1>, ordine 3471234567 non arrivato")


def test_a_word_that_was_taken_along_with_a_name_is_not_masked_for_ever(write):
    book = TokenBook([VaultValue(1, "PERSON", 1, "sono giuseppe")])
    text = "la moka e la macchina sono rotte"
    assert write(text, book=book).text == text
