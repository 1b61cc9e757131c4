"""A row's last number and the next row's first words are no address."""

import json

import pytest

STOCK = "product,qty\nDesk Lamp,20\nOak Table,300\nGarden Hose,13\n"


@pytest.mark.parametrize(
    "table",
    [
        STOCK,
        STOCK.replace("\n", "\r\n"),
        STOCK.replace("product,qty", "name,price"),
        json.dumps({"result": STOCK}),
        "city,visits\nNew York,120\nPark City,30\nSan Jose,33\n",
    ],
)
def test_a_table_of_things_and_figures_is_whole(write, table):
    assert write(table).text == table


def test_its_people_are_still_masked(write):
    masked = write("name,price\nMia Chen,20\nOkonkwo Adeyemi,30\nZhang Wei,3\n").text
    assert masked == "name,price\n<PERSON_1>,20\n<PERSON_2>,30\n<PERSON_3>,3\n"


@pytest.mark.parametrize(
    "table",
    [
        "name,street,city,total\nMia Chen,12 Elm St,Dayton,20\nTom Lane,4 Oak Ave,Dayton,30\n",
        "street,no\nElm Street,12\nOak Avenue,4\nMill Road,31\n",
        "who,where\nMia Chen,12 Elm St\nTom Lane,4 Oak Ave\n",
    ],
)
def test_its_addresses_are_still_masked(write, table):
    masked = write(table).text
    assert not any(word in masked for word in ("Elm", "Oak", "Mia", "Lane", "12"))
