"""What is masked and what stays. In each text, ⟦ ⟧ marks exactly what has to be masked."""

import json
import random
import re
import uuid
from pathlib import Path

import pytest

CASES = [
    pytest.param(json.loads(line), id=f"{path.stem}-{number}")
    for path in sorted(Path(__file__).parent.glob("cases*.jsonl"))
    for number, line in enumerate(path.read_bytes().splitlines(), 1)
]
MARKED = {
    "PERSON": [
        "ask ⟦marisol⟧ and ⟦thaddeus⟧ whether the room is free",
        "PLEASE CALL ⟦JENNIFER OKAFOR⟧ TOMORROW",
        "I met ⟦Sanne van der Meer⟧ at the fair",
        "Dr. ⟦José Ángel Núñez⟧ will see you",
        "⟦Siobhan O'Connor⟧'s flight is late",
        "Signed, ⟦Anne-Marie Lloyd-Baker⟧",
        "🎂🧑‍🚀 happy birthday ⟦Ingrid Solheim⟧ 🎈",
        "My sister ⟦Hel\u00adena⟧ likes pottery",
        "I'm ⟦Ｍｉａ Ｃｈｅｎ⟧, a nurse",
        "我叫⟦欧阳明珠⟧，是新来的",
        "请把合同发给⟦张伟⟧和⟦李秀英⟧",
        "我妈妈叫⟦周桂芳⟧，喜欢吃川菜",
        "⟦小王⟧说⟦老李⟧明天到，⟦阿强⟧也来",
        "明天和 ⟦Tobias Lindqvist⟧ 开会",
        "first_name=⟦Olga⟧&last_name=⟦Petrenko⟧&plan=pro",
        'File "/home/⟦rebecca⟧/app/main.py", line 4',
        "open C:\\Users\\⟦nora⟧\\Desktop",
        "My son ⟦Austin⟧ starts school in May",
        "This gift is from ⟦Charlotte⟧",
        "⟦david baker⟧",
        "⟦张伟⟧",
        "⟦老李⟧",
        '{"联系人": "⟦高峰⟧"}',
        "I'm from ⟦Charlotte Smith⟧'s office",
    ],
    "HANDLE": [
        "follow ⟦@river_otter9⟧ for updates",
        "我的微信号是⟦wxid_k3j9x2⟧，加我",
        "see https://twitter.com/⟦otter_fan⟧ today",
        "user=⟦jsmith⟧ action=login status=ok",
        "加我vx：⟦lily_0921⟧",
        "find me on github.com/⟦octokate⟧",
    ],
    "EMAIL_ADDRESS": [
        "邮箱⟦a.b+c@mail.example.co.uk⟧谢谢",
        "mail ⟦kai＠example．org⟧ now",
        "mail ⟦ka\u200di@exam\u00adple.org⟧ now",
        "mail ⟦kai@example.com⟧.Then wait",
        "it is ⟦kai [at] example [dot] com⟧",
        "write to ⟦kai.w at gmail.com⟧ or ⟦kai&#64;example.com⟧",
        "发到⟦13800138000@qq.com⟧就行",
        "https://example.com/u?mail=⟦kai%40example.com⟧&x=1",
    ],
    "PHONE_NUMBER": [
        "ring ⟦+44 20 7946 0958⟧ after six",
        "⟦(415) 555‑0142⟧ is the desk",
        "座机⟦010-62345678⟧找我",
        "电话⟦１３９　００００　１２３４⟧吧",
        "Tel. ⟦06 12 34 56 78⟧",
        "打我电话⟦一三八零零一三八零零零⟧",
        "saved as scan_⟦13800138000⟧.pdf",
        "my number is ⟦555-0142⟧",
        "⟦+49 (0)30 901820⟧ or ⟦+91 98765 43210⟧",
        "call me at 5pm on ⟦555 0188⟧",
        "just in case ⟦415-555-0199⟧",
        "名单：1.⟦13800138000⟧ 2.⟦13900139000⟧",
        "phone,plan\n⟦4155550142⟧.0,pro",
    ],
    "CREDIT_CARD": [
        "pay with ⟦5555 5555 5555 4444⟧ please",
        "⟦3782 822463 10005⟧ is the other one",
        "银行卡⟦6222 0200 0000 0000 007⟧丢了",
        "card number: ⟦4111111111111112⟧",
        "in 2024 ⟦4111–1111–1111–1111⟧ was stolen",
        "my card is ⟦4012\n8888\n8888\n1881⟧",
    ],
    "IBAN_CODE": [
        "send it to ⟦DE89 3704 0044 0532 0130 00⟧ by Friday",
        "汇到⟦gb82west12345698765432⟧即可",
        "my IBAN is ⟦DE88 3704 0044 0532 0130 00⟧ thanks",
    ],
    "BANK_ACCOUNT": ["account number ⟦31926819⟧, sort code ⟦60-16-13⟧"],
    "NATIONAL_ID": [
        "it is ⟦078-05-1120⟧",
        "SSN ⟦078051120⟧ on file",
        "身份证⟦110105198802304170⟧有误",
        "use ⟦12345678Z⟧ at the desk",
        "use ⟦RSSMRA85T10A562S⟧ at the desk",
        "NI number ⟦QQ 12 34 56 C⟧",
        "my BSN is ⟦111222333⟧",
        "Steuer-ID: ⟦86 095 742 719⟧",
        "SSN (last updated 2021): ⟦219099999⟧",
    ],
    "PASSPORT": [
        "护照号⟦E12345678⟧已过期",
        "my passport number is ⟦533380006⟧.",
        "my passport expires in 2027, the number is ⟦548120937⟧",
    ],
    "DRIVER_LICENSE": ["driver's license ⟦D123-4567-8901⟧ expires soon"],
    "LICENSE_PLATE": [
        "我的车⟦浙A·12B45⟧停在楼下",
        "license plate ⟦7ABC123⟧ was towed",
        "我的车是⟦沪a88k21⟧",
    ],
    "IP_ADDRESS": [
        "登录地址⟦203.0.113.42⟧异常",
        "from ⟦2001:db8::8a2e:370:7334⟧ again",
        "source:⟦2001:db8::42⟧",
    ],
    "MAC_ADDRESS": ["the laptop is ⟦3C:22:FB:9A:10:7E⟧", "MAC address ⟦A45E60C2119F⟧"],
    "STREET_ADDRESS": [
        "ship it to ⟦742 Evergreen Terrace, Apt 4B⟧ by Friday",
        "i live at ⟦18 maple street⟧ with two cats",
        "The office moved to ⟦Lindenstraße 14⟧.",
        "寄到⟦上海市徐汇区漕溪北路331号2号楼1203室⟧，谢谢",
    ],
    "BIRTH_DATE": [
        "DOB: ⟦03/14/1987⟧, seen 04/02/2024",
        "我的生日是⟦1990年5月12日⟧，6月3日出差",
        "born on the ⟦fourteenth of March 1987⟧",
        "her birthday is ⟦July 9th⟧",
        "Date of birth (DD/MM/YYYY): ⟦23/11/1985⟧",
        "my daughter's birthday is on Friday, ⟦March 3⟧",
        "I was born in Leeds, ⟦12 May 1980⟧",
        "DOB\n⟦11/23/1985⟧",
    ],
    "SECRET": [
        "the password is ⟦hunter2⟧.",
        "密码是⟦Qw3!rty99⟧别告诉别人",
        "postgres://app:⟦s3cr@t-pw⟧@db.internal:5432/main",
        "https://example.com/login?password=⟦abc123xyz⟧&next=home",
        "export API_KEY=⟦9f8e7d6c5b4a39281706⟧",
        "use ⟦sk-" + "a1B2" * 8 + "⟧ for now",
        "Authorization: Bearer ⟦abc123.def456.ghi789⟧",
        "key:\n⟦-----BEGIN PRIVATE KEY-----\nMIIBVQ\nkqhkiG\n-----END PRIVATE KEY-----⟧\nok",
        "mysql -u root -p⟦S3cret99⟧ shop",
        "Password: ⟦correct horse battery staple⟧",
        "the password is ⟦purple monkey dishwasher⟧.",
        "use ⟦hunter2⟧ as the password",
        "⟦Tr0ub4dor&3⟧ is my wifi password",
        "⟦abc12345⟧是我的密码",
        "https://api.example.com/v1?key=⟦a8f5f167f44f4964e6c998dee827110c⟧&q=shoes",
        "Cookie: sessionid=⟦38afes7a8f9d0c1b2e3f4a5b6c7d8e9f⟧",
        "https://hooks.slack.com/services/⟦T000/B000/" + "x1" * 10 + "⟧",
        "login with admin / ⟦Sup3rS3cret!⟧",
        "my PIN is ⟦4821⟧",
        'the password is "⟦correct horse battery⟧"',
        "<password>⟦Wint3r2024⟧</password>",
        "the password for the guest wifi network is ⟦Welcome2024⟧",
        "My new password, if you need it, is ⟦Xy7!kkq2⟧",
        "The password I use is ⟦tiger1987⟧",
        "密码我改成了⟦Abc@2024⟧",
        "DB_PASS=⟦swordfish⟧",
        "password: ⟦Summer(2024)⟧",
        'my password is ⟦p@ss"w0rd⟧',
        'PASSWORD    = "⟦hunter22⟧"',
        "**Password:** ⟦hunter22⟧",
        "**Password**: ⟦hunter22⟧",
        'os.environ["API_KEY"] = "⟦f3a9c0d17b2e4a65⟧"',
        '{"newPass": "⟦Xk29!aa⟧", "dbPwd": "⟦qwe123rt⟧", "password2": "⟦hunter23⟧"}',
        '{"apiKeys": ["⟦f3a9c0d17b2e4a65⟧"]}',
        "STRIPE_KEY=⟦f3a9c0d17b2e4a65aa01⟧",
        "SECRET_KEY_BASE=⟦f3a9c0d17b2e4a65aa01⟧",
        "mongodb+srv://app:⟦p/ss9word⟧@cluster0.example.net/db",
        "CREATE USER app IDENTIFIED BY '⟦Pa55w0rd⟧';",
        "docker login -u bot -p ⟦Pa55w0rd⟧ registry.example.com",
        "my pin number's ⟦4412 9087⟧",
        "Your code is ⟦482913⟧. Do not share it.",
    ],
}
ORDINARY = [
    "I love pottery, and we moved from MySQL to Postgres",
    "Pottery is my way to relax. Art brings me so much joy!",
    "我喜欢吃川菜和麻婆豆腐，周末去苏州看园林",
    "我买了华为手机，花了 5999 元",
    "Order 4155550142 and ticket #88213407 cost $1,250,000.50",
    "快递单号 SF1234567890123 已发出",
    "We fly to Lisbon on 2024-06-18 and to Osaka on 3 May",
    "Will you mark the bill as paid? I hope so.",
    "upgrade to version 10.2.0.1 and bind to 127.0.0.1:8080",
    "git checkout 3f2a9c1d8e7b6a5f4c3d2e1f0a9b8c7d6e5f4a3b && cat src/main.rs",
    "request 123e4567-e89b-12d3-a456-426614174000 took 1718000000 ms",
    "@pytest.fixture\ndef client(tmp_path):\n    return Client(token=settings.token)",
    'Traceback (most recent call last):\n  File "app.py", line 12, in <module>\nKeyError: 3',
    '{"status": "ok", "created_at": 1718000000, "items": [{"sku": "KB-2210", "qty": 2}]}',
    "SELECT id, total FROM orders WHERE status = 'paid' LIMIT 100;",
    "I forgot my password and the password reset is broken",
    "The password is stored in the vault. The password is case sensitive too.",
    "1Password is my password manager",
    "the token: refresh_token, API_KEY=your_key_here",
    "The text has 12345678 characters",
    "@Transactional\n@GetMapping\npublic void save() {}",
    "It is a 2 hour drive and I ran 5 miles down the road",
    "Refunds take 14 days. Returns need the original receipt.",
    "Thanks, fam! My biz is doing great",
    "kubectl get pods -n staging shows nginx and redis in CrashLoopBackOff",
    "i love quinoa and kombucha",
    "We had labneh and khachapuri in Tbilisi",
    "I take Vyvanse and montelukast every morning",
    "Flight UA 2381 departs 10:45, seat 23A, confirmation K7X9QP",
    "用飞书还是钉钉？我们后端用 Spring Boot 和 MyBatis",
    "The population is 13 800 000 and revenue 13800138000 yuan",
    "the card ends in 4242, exp 12/27",
    "I take metformin and I'm allergic to shellfish",
    "I live in Austin",
    "We moved to Austin last year",
    "I'm from Charlotte",
    "Hotel Nord, 140 euros",
    "note 6",
    "step 3",
    "rowing payroll",
    "battery canyon meadow",
    "花生",
    '{"food": "火锅"}',
    '{"action": "pytest -v", "owns": "a kayak"}',
    '{"city": "Leeds"}',
    "圆周率是3.14159265358",
    "const token = await getToken();",
    "input_tokens: 12345678, max_tokens=100000000",
    "cache_key=9f8e7d6c5b4a39281706",
    "My password reset failed and the error is E1042X",
    "the login page fails after mkdir -p build/out",
    "user=root db=shop user=current_user user=postgres",
    "User(first_name=first_name, last_name=row.last)",
    "see github.com/pallets/flask, then cd /home/ubuntu/app",
    "Call center handled 1234567 requests",
]


def unmark(marked):
    ranges = [
        (match.start() - 2 * before, match.end() - 2 * before - 2)
        for before, match in enumerate(re.finditer("⟦.*?⟧", marked, re.DOTALL))
    ]
    return re.sub("[⟦⟧]", "", marked), ranges


@pytest.mark.parametrize(
    ("kind", "marked"), [(kind, text) for kind, texts in MARKED.items() for text in texts]
)
def test_an_identifier_is_masked_whole_and_alone(write, kind, marked):
    text, ranges = unmark(marked)
    masked = write(text)
    found = [(text[f.start : f.end], f.type) for f in masked.findings]
    assert found == [(text[start:end], kind) for start, end in ranges]
    assert write(masked.text).text == masked.text


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_stays(write, text):
    assert write(text).text == text


@pytest.mark.parametrize("case", CASES)
def test_reported_case(write, case):
    masked = write(case["text"])
    covered = {at for finding in masked.findings for at in range(finding.start, finding.end)}
    for value in case["mask"]:
        start = case["text"].index(value)
        assert covered >= set(range(start, start + len(value)))
        assert value not in masked.text
    assert [value for value in case["keep"] if value not in masked.text] == []
    assert write(masked.text).text == masked.text


@pytest.mark.parametrize(
    "document",
    [
        {"name": "Odile Brandt", "phone": 4155550142, "cards": [4111111111111111, 7]},
        {"note": 'she said "mail kai@example.com"\nthen left', "password": 'a"b\\c9!'},
        {"地址": "杭州市西湖区文三路88号", "姓名": "沈若岚", "手机": "13800138000"},
        {"street": "742 Evergreen Terrace", "city": "Springfield", "zip": "49007"},
        [{"password": 12345678, "token": None, "secret": {"pin": 4821}}, "kai@example.com"],
    ],
)
@pytest.mark.parametrize("style", [{}, {"ensure_ascii": False, "indent": 2}])
def test_json_stays_json(write, document, style):
    masked = write(json.dumps(document, **style))
    parsed = json.loads(masked.text)
    assert masked.findings
    assert len(parsed) == len(document)
    assert isinstance(document, list) or list(parsed) == list(document)
    left = json.dumps(parsed, ensure_ascii=False)
    assert not re.search("Odile|0142|1111|kai@|c9!|文三路|若岚|138|Evergreen|5678|4821", left)


def test_a_number_in_quoted_json_gets_quotes(write):
    masked = write('The tool said {"phone": 4155550142, "ok": true}')
    assert masked.text == 'The tool said {"phone": "<PHONE_NUMBER_1>", "ok": true}'


@pytest.mark.parametrize("value", ['ab"cd ef', "x y" * 90, "line one\nline two", "the usual", 1234])
def test_all_of_a_secret_field_is_redacted(write, book, value):
    metadata = {"password": {"old": value}, "api_keys": [value]}
    expected = {"password": {"old": "<SECRET>"}, "api_keys": ["<SECRET>"]}
    assert write(metadata=metadata).metadata == expected
    assert not book.values()


def test_a_qualifier_keeps_the_meaning_of_the_key_above(write):
    masked = write(metadata={"phone": {"home": "5550142"}, "dob": {"value": "1985-11-23"}})
    assert masked.metadata == {
        "phone": {"home": "<PHONE_NUMBER_1>"},
        "dob": {"value": "<BIRTH_DATE_1>"},
    }


def test_a_name_that_shows_only_beside_a_mask_is_found_at_once(write):
    masked = write("Tobias would never vote for trump again")
    assert write(masked.text).text == masked.text


def test_machine_made_ids_stay(write):
    rng = random.Random(1)
    for _ in range(60):
        made = str(uuid.UUID(int=rng.getrandbits(128), version=4))
        for text in (made, f"run {made} failed at {rng.getrandbits(160):040x}"):
            assert write(text).text == text
        assert write(metadata={"run": made}).metadata == {"run": made}


def test_a_name_at_the_end_of_a_long_text_is_found(write):
    filler = "The garden needs water every other day. " * 40
    assert write(filler + "Ask Ingrid Solheim.").text == filler + "Ask <PERSON_1>."


@pytest.mark.parametrize(
    ("text", "flagged"),
    [
        ("I was diagnosed with asthma", ("health",)),
        ("我有糖尿病，也是工会成员", ("health", "union")),
        ("We go to the mosque on Fridays", ("religion",)),
        ("The history of the spray can", ()),
    ],
)
def test_special_categories_are_flagged_and_not_masked(write, text, flagged):
    masked = write(text)
    assert (masked.text, masked.categories) == (text, flagged)
