"""The patterns alone, with no model. In each text, ⟦ ⟧ marks exactly what has to be masked."""

import random
import re
import unicodedata

import pytest

from twincore_guard._categories import categories
from twincore_guard._rules import BUILT_IN, RuleSet, is_secret_field
from twincore_guard._spans import carve, join
from twincore_guard._view import normalise

RULES = RuleSet(BUILT_IN)
# These also have to hold in small letters and without accents.
PROSE = {
    "SECRET": [
        "Mein Passwort ist ⟦Sommer2024!⟧",
        "Das WLAN-Passwort lautet ⟦sonnenschein⟧.",
        "Mein Routerkennwort ist jetzt ⟦Blume#77⟧ und bleibt so",
        "Das Passwort für den Router ist ⟦Fritz4711⟧",
        "Ich habe mein Passwort auf ⟦Herbst_25⟧ geändert",
        "Passwort: „⟦grüner Apfel⟧“",
        "⟦Sommer2024⟧ ist mein Passwort",
        "Meine Geheimzahl ist ⟦4821⟧",
        "Die PIN für die Karte lautet ⟦4821⟧",
        "Ihr Bestätigungscode lautet: ⟦482913⟧",
        "Zugangsdaten: admin / ⟦Winter2024⟧",
        "Mon mot de passe est ⟦Soleil2024⟧",
        "mon mot de passe, c'est ⟦chocolat⟧",
        "Mot de passe wifi : ⟦Livebox-77A⟧",
        "Le mot de passe du wifi est « ⟦petit chat 9⟧ »",
        "mdp : ⟦azerty123⟧",
        "Le digicode est ⟦4590⟧",
        "Mon code PIN est le ⟦1234⟧",
        "le code de la porte c'est ⟦12A45⟧",
        "La password dell'account è ⟦Ciao1234⟧",
        "mein passwort ist ⟦erdbeeren⟧",
        "Votre code est ⟦482913⟧",
        "Mi contraseña es ⟦Verano2024⟧",
        "La contraseña del correo es ⟦mariposa⟧",
        "Cambié la contraseña a ⟦Luna_2025⟧ ayer",
        "la clave del wifi es ⟦Casa1234⟧",
        "mi clave es ⟦4821⟧",
        "La mia password è ⟦Estate2024⟧",
        "la password del wifi e' ⟦girasole⟧",
        "Il codice di sicurezza è ⟦737⟧",
        "Mijn wachtwoord is ⟦Zomer2024⟧",
        "het wifiwachtwoord is ⟦stroopwafel⟧",
        "Mijn pincode is ⟦4821⟧",
        "The password for the router is ⟦xkcdhorse⟧",
        "Password for admin: ⟦Tulip-88⟧",
    ],
    "PHONE_NUMBER": [
        "Meine Handynummer ist ⟦0171 2345678⟧",
        "Büro ⟦030 / 12345678⟧ oder ⟦0221-123456-78⟧",
        "schreib an ⟦01712345678⟧ oder ⟦+49 171 / 2345678⟧",
        "Rückrufnummer ⟦55570199⟧",
        "c'est le ⟦06 12 34 56 78⟧ ou ⟦01.23.45.67.89⟧",
        "mi móvil es ⟦612 345 678⟧",
        "Teléfono: ⟦912345678⟧",
        "llámame al ⟦612345678⟧ mañana",
        "apunta ⟦612 34 56 78⟧ y ⟦91 234 56 78⟧",
        "Il mio numero è ⟦3471234567⟧",
        "scrivi a ⟦347 1234567⟧",
        "bel me op ⟦06-12345678⟧ of ⟦020 123 4567⟧",
        "caller ID ⟦4155550142⟧",
        '{"to": ["⟦4155550142⟧", "⟦2125550187⟧"]}',
    ],
    "BIRTH_DATE": [
        "Ich bin geboren am ⟦14.03.1971⟧",
        "Ich bin am ⟦14. März 1971⟧ in Köln geboren und ziehe am 3. Mai um",
        "Geburtsdatum (TT.MM.JJJJ): ⟦14.03.1971⟧",
        "geb. ⟦14. 3. 1971⟧",
        "Der Geburtstag meiner Tochter ist am ⟦3. Mai⟧",
        "Ich habe am ⟦3. Mai⟧ Geburtstag",
        "Je suis née le ⟦1er février 1984⟧",
        "né à Saint-Denis le ⟦14/03/1971⟧",
        "Date de naissance : ⟦14 août 1971⟧",
        "Nací el ⟦14 de marzo de 1971⟧",
        "Mi fecha de nacimiento es ⟦14/03/1971⟧",
        "El cumpleaños de mi hija es el ⟦3 de mayo⟧",
        "Sono nata l'⟦8 dicembre 1990⟧",
        "nato a Roma il ⟦14/03/1971⟧",
        "Ik ben geboren op ⟦14 maart 1971⟧",
        "Ik ben op ⟦3 mei⟧ jarig",
        '{"geboortedatum": "⟦14-03-1971⟧", "date_de_naissance": "⟦1971-03-14⟧"}',
    ],
    "NATIONAL_ID": [
        "Meine Steuernummer lautet ⟦21/815/08150⟧",
        "Personalausweisnummer: ⟦L01X00T47⟧",
        "Krankenversichertennummer ⟦A123456789⟧",
        "Mon numéro de sécu est le ⟦1 85 05 78 006 084 36⟧",
        "Mi DNI es ⟦12.345.678-A⟧",
        "Carta d'identità n. ⟦CA12345AB⟧",
        "Mijn burgerservicenummer is ⟦1234.56.782⟧",
    ],
    "PASSPORT": [
        "Meine Reisepassnummer ist ⟦C01X00T47⟧",
        "Mon numéro de passeport est ⟦12AB34567⟧",
        "pasaporte ⟦PAA123456⟧",
        "Il passaporto è ⟦YA1234567⟧",
        "paspoortnummer ⟦NX12345F7⟧",
    ],
    "DRIVER_LICENSE": [
        "Führerscheinnummer ⟦B072RRE2I55⟧",
        "permis de conduire n° ⟦13AA00002⟧",
        "carné de conducir ⟦7654321⟧",
        "La mia patente è ⟦MI1234567X⟧",
        "rijbewijsnummer ⟦5094962111⟧",
    ],
    "LICENSE_PLATE": [
        "Mein Kennzeichen ist ⟦M-AB 1234⟧",
        "immatriculation : ⟦AB-123-CD⟧",
        "La matrícula es ⟦1234 BCD⟧",
        "targa ⟦AB123CD⟧",
        "mijn kenteken is ⟦12-ABC-3⟧",
    ],
    "BANK_ACCOUNT": [
        "Kontonummer ⟦532013000⟧, BLZ ⟦370 400 44⟧",
        "mon numéro de compte est ⟦00012345678⟧",
        "número de cuenta: ⟦2100 0418 45 0200051332⟧",
        "conto corrente n. ⟦000000123456⟧",
        "rekeningnummer ⟦41.71.64.301⟧",
    ],
    "CREDIT_CARD": [
        "Kreditkartennummer ⟦9111 1111 1111 1112⟧",
        "mi tarjeta es ⟦9111111111111112⟧",
    ],
    "STREET_ADDRESS": [
        "Ich wohne in der ⟦Hauptstr. 5a, 10115 Berlin⟧ und arbeite dort",
        "an ⟦Karl-Marx-Straße 12 in 60311 Frankfurt am Main⟧ liefern",
        "⟦Leipziger Straße 121⟧, bitte klingeln",
        "J'habite au ⟦12 rue de la Paix, 75002 Paris⟧.",
        "livrez au ⟦8 bis avenue Victor Hugo, 69002 Lyon⟧ demain",
        "Vivo en la ⟦calle Mayor 5, 28013 Madrid⟧ desde mayo",
        "Ich wohne ⟦Am Markt 5⟧ in Bonn",
        "j'habite au ⟦3 avenue des Champs Elysées⟧",
        "⟦3, rue du 8 Mai 1945, 69100 Villeurbanne⟧",
        "⟦Via 4 Novembre 7⟧",
        "Vivo en ⟦Gran Vía 28, 28013 Madrid⟧",
        "⟦Avda. de la Constitución, 14⟧",
        "Abito in ⟦via Giuseppe Verdi 10⟧ da un anno",
        "⟦Piazza del Duomo 3, 20121 Milano⟧",
        "Ik woon op ⟦Kerkstraat 12, 1017 GC Amsterdam⟧.",
        '{"address1": "⟦763 Broadway⟧", "indirizzo": "⟦Borgo Pinti 4⟧"}',
    ],
    "PERSON": [
        "Hallo, ich heiße ⟦Jürgen⟧ und brauche Hilfe",
        "je m'appelle ⟦Chloé⟧",
        "me llamo ⟦Javier⟧ y vivo aquí",
        "mi chiamo ⟦Giulia⟧",
        '{"Nachname": "⟦Weiß⟧", "prénom": "⟦Loïc⟧", "apellidos": "⟦Ruiz Mora⟧"}',
    ],
    "HANDLE": ["Mein Benutzername ist ⟦flinkerfuchs77⟧", "nom d'utilisateur : ⟦lapin_bleu⟧"],
}
EXACT = {
    "SECRET": [
        "assert login.password == '⟦Tulip-ferry-88⟧'",
        'if (form["password"] !== "⟦swordfish⟧") {',
        'if password == "⟦Tulip-ferry-88⟧":',
        'user.setPassword("⟦Tulip-ferry-88⟧");',
        'builder.username(name).password("⟦swordfish⟧").build()',
        'client.setApiKey("⟦f3a9c0d17b2e⟧")',
        'password.equals("⟦swordfish⟧")',
        'os.getenv("DB_PASSWORD", "⟦Tulip-ferry-88⟧")',
        'requests.get(url, auth=("app", "⟦swordfish⟧"))',
        'smtp.login(sender, "⟦Tulip-ferry-88⟧")',
        "Server=db,1433;User ID=app;Password=⟦Tulipferry88⟧;Encrypt=True;",
        "Password=⟦Tulipferry88⟧;User ID=app",
        "Driver={ODBC};Uid=app;Pwd=⟦Tulipferry88⟧;Port=5432;",
        "Uid=app;Pwd={⟦Tulip;ferry 88⟧};Port=5432",
        "cache:6380,password=⟦Tulipferry88=⟧,ssl=True",
        "AccountKey=⟦a1b2c3d4e5f6==⟧;EndpointSuffix=core.example.net",
        "jdbc:mysql://db/shop?user=app&db_password=⟦Tulip88⟧&ssl=true",
        "jdbc:oracle:thin:app/⟦Tulip88⟧@db:1521:orcl",
        "app:⟦Tulip88⟧@tcp(db:3306)/shop",
        "host=db password=⟦Tulip88⟧ dbname=shop",
        "password = ⟦swordfish⟧",
        "password = ⟦supersecret⟧",
        "my password is ⟦a;bc=d9⟧",
        '<add key="Password" value="⟦swordfish⟧" />',
        "define('DB_PASSWORD', '⟦swordfish⟧');",
        "ALTER USER app WITH PASSWORD '⟦swordfish⟧';",
        "<Kennwort>⟦geheim⟧</Kennwort>",
    ],
    "HANDLE": [
        "saved to /Users/⟦orlafinch⟧/notes.txt",
        "cd /home/⟦jsmith2⟧/src",
        "C:\\Users\\⟦orla.finch⟧\\AppData",
        "file:///Users/⟦okafor_d⟧/a.html",
        "Sure, my user ID is ⟦nora_quill_3668⟧.",
        "⟦yusuf_rossi_9620⟧",
        "⟦daiki_silva_2903⟧ and ⟦mia.li88⟧",
        '{"user_id": "⟦oyelaran_t_12⟧", "payment": "gift_card_123"}',
        "Benutzer: ⟦m.schmidt⟧",
        "Benutzerkennung: ⟦mueller42⟧",
    ],
    "PERSON": [
        "I attached ⟦Desmond_Okafor⟧_CV.pdf",
        "see cv-⟦maria-garcia⟧-2024.docx and Lebenslauf_⟦Schneider_Anna⟧.pdf",
        "scans/⟦PriyaSharma⟧.jpg",
        "C:\\Users\\⟦Orla Finch⟧\\Desktop",
        "C:\\Users\\⟦张伟⟧\\Desktop",
        "Mein Name ist ⟦Ursula von der Heide⟧.",
        "Vorname: ⟦Jürgen⟧\nNachname: ⟦Oberländer⟧",
        "收货人⟦陈建国⟧，电话稍后给",
        "收件人：⟦陆晓岚⟧",
    ],
    "NATIONAL_ID": ["SV-Nummer ⟦65 170839 J 003⟧"],
    "STREET_ADDRESS": [
        "nach ⟦An der Mühle 3, 24103 Kiel⟧",
        "⟦C/ Alcalá 45, 3º B, 28014 Madrid⟧",
        "⟦Van Baerlestraat 5⟧",
        "⟦Bahnhofstrasse 7, 8001 Zürich⟧",
        "⟦5 place Bellecour⟧",
        "meet at ⟦619 Broadway, Suite 484⟧",
    ],
}
ORDINARY = [
    "Mein Passwort ist abgelaufen",
    "Das Passwort ist leider falsch. Mein Passwort ist mir entfallen.",
    "Ich habe mein Passwort vergessen, das Passwort ist ungültig",
    "Das Passwort muss 12-stellig sein. Passwort (optional)",
    "Passwort: mindestens acht Zeichen",
    "Das Passwort für mein Konto ist gesperrt",
    "Mon mot de passe est expiré et le mot de passe est trop court",
    "mon mot de passe est incorrect, le mot de passe est obligatoire",
    "Mi contraseña es incorrecta. La contraseña está caducada",
    "La clave es practicar. Palabra clave: covid-19. El año clave 2020",
    "La password è scaduta e la password è sbagliata",
    "Mijn wachtwoord is verlopen, het wachtwoord is gewijzigd",
    "Mein Benutzername ist gesperrt",
    "The password for my account is locked",
    "Send the password to the team: thanks",
    "I sent the password to Jennifer",
    "an open secret at work http://example.com/q0BHD1Z0Qu",
    "Ich heiße Sie willkommen. Me llamo la atención",
    "Bestellnummer 0171234567, Rechnung Nr. 030-1234567",
    "Numéro de commande : 0612345678. El pedido 612 345 678",
    "La ciudad tiene 612 345 678 habitantes y debe 700 000 000",
    "Der Kontostand ist 1234567, auf dem Konto sind 1.250.000 Euro",
    "Wir treffen uns am 14.03.2025. L'anniversaire de mariage est le 3 mai",
    "战斗发生于1931年9月15日",
    "Auf Platz 3, Sitzplatz 14, der Radweg 20 km. Dieser Weg 2 Mal",
    "Salí a la calle hasta las 5. J'ai 2 cours de Python",
    "Join via Zoom 5 minutes early, or via Terminal 5",
    "I found 1 place called Miliki and 4 restaurants. 4th St Pizza is one",
    "Am 3. Mai 2020, 15000 Zuschauer. Ich wohne in Berlin 3 Jahre. Ich wohne im Zimmer 4.",
    "bloquée depuis le 12/03/2024 10 30",
    "monte_carlo_100 santa_clara_2 taylor_series_3 adam_beta_1 June_Sales.csv",
    "we saw 3 Broadway shows",
    '{"ip_address": "host 12", "address": "unknown"}',
    '{"item_ids": ["7717598293", "7199146548", "5996159312"], "new_items": ["5047954489"]}',
    '{"variants": {"9612497925": {"item_id": "9612497925"}}}',
    "The item ID for this laptop is **9844888101**",
    "- **Item ID:** 9844888101",
    "http://example.com/t/4188153892/ and http://t.co/KQQ1qkOFhn",
    "max_retry_3 gift_card_123 credit_card_2611937 max_price_100 mark_read_2 page_size_20",
    "test_user_1 resnet_base_50 python.exe3 utf_bom_8 conv_layer_2 grant_type_2",
    '{"user_id": "usr_12345", "customer_id": "guest_user_7", "login": "admin01"}',
    "/Users/Shared/x /home/runner/work /home/ec2-user/a C:\\Users\\Public /Users/yourname/",
    "GET /api/Users/search and https://example.com/home/pricing",
    "Annual_Report_2024.pdf user-guide.pdf max_size.txt Price_List.xlsx read-me.txt",
    "收货人信息：待填写。联系人电话：无。收件人付费 20 元",
    "first_name: String\nlast_name: Optional[str]",
    "if password == confirm_password: return",
    "if (password === '') return; if token == 'NUMBER':",
    "password = request.form.password",
    "self.password = new_password",
    "connect(user=user, password=password)",
    'password = getpass("Password: ") or input("Name")',
    'ask_password("Type it again"); get_secret("prod/db-2")',
    'fields = ("password", "email")',
    "password VARCHAR(255) NOT NULL",
    "WHERE password = :password AND pwd = %(pwd)s OR passwd = $1",
    "password: ${{ secrets.DB }}\nPASSWORD=$(cat file)",
    'password: "${DB_PASSWORD}"',
    "postgres://app:${DB_PASSWORD}@db/shop",
    "api_key = OPENAI_API_KEY; token = response.data.token",
    "PWD=/srv/app/releases",
    "client_secret = secrets.token_hex(32)",
    "def connect(username=auth[0], needs_password: bool = False):",
    "Ihr Passwort ist inaktiv. Het wachtwoord is onjuist. Le mot de passe est inactif",
    "Aufruf: passwd [Optionen]",
]


def masked(text):
    view = normalise(text)
    spans = join(RULES.apply(view.text))
    spans = carve(view.text, spans, lambda span: span.score, bytearray(len(view.text)))
    return [(text[slice(*view.source_range(s.start, s.end))], s.type) for s in spans]


def as_typed(text):
    letters = unicodedata.normalize("NFD", text.lower().replace("ß", "ss"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def each(table):
    return [(kind, text) for kind, texts in table.items() for text in texts]


@pytest.mark.parametrize(
    ("kind", "marked"),
    [*each(PROSE), *((kind, as_typed(text)) for kind, text in each(PROSE)), *each(EXACT)],
)
def test_a_value_is_found_whole_and_alone(kind, marked):
    expected = [(value, kind) for value in re.findall("⟦(.*?)⟧", marked)]
    assert masked(re.sub("[⟦⟧]", "", marked)) == expected


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_stays(text):
    assert masked(text) == masked(as_typed(text)) == []


@pytest.mark.parametrize("kind", ["SECRET", "NATIONAL_ID", "PASSPORT", "DRIVER_LICENSE"])
def test_a_planted_value_is_found_after_each_languages_label(kind):
    rng = random.Random(kind)
    for marked in (text for text in PROSE[kind] if re.search(r"⟦[^⟧]*\d", text)):
        for _ in range(5):
            planted = re.sub(r"\d(?=[^⟦]*⟧)", lambda _: rng.choice("3456789"), marked)
            before, value, after = re.split("[⟦⟧]", planted)
            value = rng.choice(["", "\u200b", "\u00ad"]).join(value)
            before = rng.choice([str, str.upper, as_typed])(before)
            text = unicodedata.normalize(rng.choice(["NFC", "NFD"]), before) + value + after
            assert masked(text) == [(value, kind)], text


def test_a_letter_that_grows_in_small_letters_moves_no_label():
    assert masked("İİİİ Passwort: Sommer2024") == [("Sommer2024", "SECRET")]


def test_a_key_names_a_secret_in_any_language():
    secret = ["Passwort", "wlanKennwort", "mot_de_passe", "mdp", "contraseña", "contrasena_nueva"]
    secret += ["wachtwoord", "API-Schlüssel", "clé API", "db_password", "access_token", "密码"]
    plain = ["clave", "passwort_geändert_am", "token", "max_tokens", "pass", "Schlüssel"]
    assert [key for key in secret + plain if is_secret_field(key)] == secret


@pytest.mark.parametrize(
    ("text", "flagged"),
    [
        ("Sie hat Brustkrebs und ist in der Gewerkschaft", {"health", "union"}),
        ("Je suis enceinte, et je vais à l'église", {"health", "religion"}),
        ("Soy lesbiana y tengo antecedentes penales", {"sexuality", "criminal"}),
        ("Sono iscritto al partito, ecco le impronte digitali", {"politics", "biometric"}),
        ("Ik heb een migratieachtergrond en ben zwanger", {"ethnicity", "health"}),
        ("Le parole della canzone, une enceinte Bluetooth", set()),
        ("Hey Jude, we ate at the hospital's cafe", set()),
    ],
)
def test_special_categories_in_any_language(text, flagged):
    assert categories(text) == categories(as_typed(text)) == flagged
