import pytest
from hypothesis import given
from hypothesis import strategies as st

from kartoteka_memory.masking import mask

BODY = "Ab3dEf6hIj9lMn2pQr5tUv8xYz1bCd4fGh7jKl0nOp3"
PEM = "-----{} RSA PRIVATE KEY-----"


def masked(text):
    return mask(text, pesel=True, iban=True)


# Each is a sentence with the part to mask between « and ».
SECRETS = [
    *(
        f"use «{prefix}{BODY}» there"
        for prefix in ("sk-ant-api03-", "ghp_", "xoxb-", "kk_", "AIza")
    ),
    f"«sk_live_{BODY}»",
    f"«sk-proj-{'abcdefgh' * 4}»",
    "«AKIA" + "IOSFODNN7EXAMPLE»",
    f"aws_secret_access_key = «{BODY}»",
    f"it is «eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{BODY}».",
    f"«{PEM.format('BEGIN')}\n{BODY}\n{BODY}==\n{PEM.format('END')}» Thanks",
    f"«{PEM.format('BEGIN')}\n{BODY}\n{BODY}» and so on",
    f"Authorization: Bearer «{BODY}»",
    "postgres://app:«s3cr@t»@db.example.com/shop",
    f"https://example.com/x?access_token=«{BODY}»",
    f'{{"apiKey": "«{BODY}»"}}',
    f"mój klucz API to «{BODY}»",
    "My password is «hunter2».",
    "my password is «swordfish», please remember",
    "The password is «correct horse battery staple»",
    "password for the office wifi is «Zima2024!»",
    "I changed my password to «Kot_123» yesterday",
    "DB_PASSWORD=«letmein»",
    "Password: «qwerty»",
    "Password:\n«Qwerty123»",
    "the password is '«blue sky 9»'",
    "Moje hasło to «Kot123!»",
    "haslo do banku to «zyrafa»",
    "Hasło: «Zażółć9»",
    "zmieniłem hasło na «Wiosna2026»",
    "login jan, hasło «Tajne123»",
    "pw: «Tr0ub4dor», PW=«letmein», p/w «hunter22», my pw is «hunter2»",
    "user: jan pass: «kotek12»",
    "login jan pass «Zima2024!»",
    "creds: «admin/Tr0ub4dor»",
    "hasło «qwerty123», hasełko to «Kotek12»",
    "hasło wifi: «Zima2024», hasło do poczty «Zima2024!» i już",
    "hasło («Zima2024»)",
    "The new password will be «Zima2024».",
    "«Zima2024!» is my password, «Lato2025» to moje nowe hasło",
    "PIN to «4821», CVV «123»",
    "PIN do karty: «4821»",
]
NUMBERS = [
    ("card", "«4111111111111111»"),
    ("card", "I paid for the order with «4111111111111111»."),
    ("card", "karta «5555-5555-5555-4444» 12/28"),
    ("card", "«4111 1111 1111 1111» 1228"),
    ("card", "«4111 1111 1111 1111» 123"),
    ("card", "«4111 1111 1111 1111» «5555 5555 5555 4444»"),
    ("card", "od 2024 «4111 1111 1111 1111»"),
    ("card", "Amex «3782 822463 10005»"),
    ("PESEL", "PESEL: «44051401359»."),
    ("PESEL", "mój numer to «02270803624»"),
    ("IBAN", "«PL61 1090 1014 0000 0712 1981 2874» and more"),
    ("IBAN", "konto nr «61109010140000071219812874»"),
    ("IBAN", "na «61 1090 1014 0000 0712 1981 2874» do jutra"),
    ("IBAN", "«GB29NWBK60161331926819», «de89 3704 0044 0532 0130 00»"),
]
HARMLESS = [
    "I forgot my password yesterday",
    "My password is too short. The password was changed. My password is expired",
    "The password is not working, and the password reset link is broken.",
    "Use the password to unlock it. Passwords must have 12 characters.",
    "Zapomniałem hasła. Hasło jest nieprawidłowe. Hasło wygasło wczoraj. Hasło to podstawa.",
    "Hasło do konta jest za krótkie, zmienię hasło na nowe",
    "Reset the password at https://example.com/reset or password: https://example.com/x",
    "Boarding pass: LO3921. Ski pass: 2024/25. My pass is valid. First pass: draft. Pass arg1=x2.",
    "Napisz na PW: 601234567. Kościół pw. św. Anny. PW to uczelnia. pw: not working",
    "Reset the password for user JKowalski85. Nie pamiętam hasła do konta Janek2000.",
    "Is the password hashed with PBKDF2? Pass the Base64String to it. My credentials are strong.",
    "**Use a password manager**: try a password manager like 1Password, or Bitwarden.",
    "$pass = $_POST['pass']; fastcgi_pass php:9000; create secret --data-file=my_secret.yaml",
    "The token is expired. The secret is patience. Token limit: 4096. max_tokens=100000000",
    "My order number is 4111111111111111",
    "numer zamówienia 44051401359",
    "4111111111111112 and 1234567812345670",
    "parcel 620999548227330124560017, EAN 4006381333931, IMEI 490154203237518",
    "550e8400-e29b-41d4-a716-446655440000 41111111-1111-1111-8111-111111111111",
    "44051401358, +48601234567, 61 1090 1014 0000 0712 1981 2875",
    "commit 9fceb02d0ae598e95dc970b74767f19372d61af8 of sk-learn-compatible-estimators-list",
    "https://example.com:8080/a@b, a pin to 3 boards, spin 1234",
]


def plain(marked):
    return marked.replace("«", "").replace("»", "")


def expected(marked, marker):
    outside = marked.replace("»", "«").split("«")[::2]
    return f"[{marker}]".join(outside)


@pytest.mark.parametrize(("marker", "marked"), [("secret", s) for s in SECRETS] + NUMBERS)
def test_the_value_is_masked_and_the_rest_is_kept(marker, marked):
    assert masked(plain(marked)) == expected(marked, marker)


@pytest.mark.parametrize(("marker", "marked"), NUMBERS)
def test_only_cards_are_masked_unasked(marker, marked):
    result = mask(plain(marked), pesel=False, iban=False)
    assert result == (expected(marked, marker) if marker == "card" else plain(marked))


@pytest.mark.parametrize("text", HARMLESS)
def test_harmless_text_is_left_alone(text):
    assert masked(text) == text


@given(st.uuids())
def test_no_uuid_is_masked(uuid):
    assert masked(f"ticket {uuid}") == f"ticket {uuid}"


@given(st.text("0123456789", min_size=14, max_size=14), st.sampled_from(["", " ", "-", "\u00a0"]))
def test_one_check_digit_in_ten_makes_a_card(digits, gap):
    numbers = [f"4{digits}{check}" for check in range(10)]
    written = [gap.join(n[i : i + 4] for i in range(0, 16, 4)) for n in numbers]
    assert [masked(number) for number in written].count("[card]") == 1


fragments = " ".join([*map(plain, SECRETS), *(plain(n) for _, n in NUMBERS), *HARMLESS]).split(" ")


@given(st.lists(st.sampled_from(fragments) | st.text(max_size=4)), st.booleans(), st.booleans())
def test_masking_again_changes_nothing(words, pesel, iban):
    once = mask(" ".join(words), pesel=pesel, iban=iban)
    assert mask(once, pesel=pesel, iban=iban) == once
