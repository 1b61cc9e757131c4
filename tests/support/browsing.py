"""What a person does on a page in Chromium."""


def follow(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def tab_to(page, name):
    """By the keyboard alone, to the link, button or field of this name."""
    named = "(document.activeElement.labels?.[0]?.firstElementChild ?? document.activeElement)"
    for _ in range(80):
        page.keyboard.press("Tab")
        if page.evaluate(f"{named}.innerText").strip() == name:
            return
    raise AssertionError(f"Tab never reaches {name}")


def enter(page, name):
    tab_to(page, name)
    with page.expect_navigation():
        page.keyboard.press("Enter")
