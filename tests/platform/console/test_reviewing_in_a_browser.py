"""A reviewer's, an admin's and an officer's whole jobs around the rules, done in Chromium."""

import re

import pytest
from playwright.sync_api import expect
from support.browsing import enter, follow, press, tab_to
from support.deployment import refused

pytestmark = pytest.mark.slow

# Three Latin words in a row. Ids and the table's own text are in <code> and <pre>.
ENGLISH = re.compile(r"[A-Za-z]{2,}(?:[ ,:]+[A-Za-z]{2,}){2}")


def assert_chinese(page):
    shown = page.evaluate(
        """() => {
          document.querySelectorAll("code, pre").forEach((one) => one.hidden = true);
          const text = document.body.innerText;
          document.querySelectorAll("code, pre").forEach((one) => one.hidden = false);
          return text;
        }"""
    )
    assert ENGLISH.findall(shown) == []
    expect(page.locator("main [lang=en]:visible")).to_have_count(0)


def days(page, label="Days to keep"):
    return page.get_by_role("group", name="user-write").get_by_label(label)


def draft(page):
    follow(page, "Rules")
    follow(page, "Propose a change")


def test_forms_alone_in_chinese_and_a_second_reviewer_tries_a_message(site, sign_in):
    before = site.memory.rules().table
    author, second = (sign_in(site.key("reviewer", name=n), locale="zh-CN") for n in ("王", "林"))

    def then(act, page, name):
        with page.expect_navigation():
            act(page, name)
        assert_chinese(page)

    then(follow, author, "规则")
    then(follow, author, "提议变更")
    days(author, "保存天数").fill("0")
    author.get_by_label("关键词").fill("工资，奖金")
    then(press, author, "检查改动")
    expect(author.get_by_role("alert")).to_contain_text("user-write 的保存天数请填 1 至")
    days(author, "保存天数").fill("３０")
    then(press, author, "检查改动")
    expect(author.get_by_role("alert")).to_contain_text("请填写拒绝时告知调用方的话")
    author.get_by_label("告知调用方的话").fill("不保存薪酬信息。")
    then(press, author, "检查改动")
    expect(author.locator("#changes")).to_contain_text("保存 30 天（原为：保存 90 天）")
    expect(author.locator("#changes")).to_contain_text("文本含有“工资” 或 “奖金”")
    author.get_by_label("理由").fill("缩短保存期限")
    then(press, author, "提交审核")

    second.reload()
    then(follow, second, "缩短保存期限")
    then(follow, second, "试一条消息")
    second.get_by_label("消息").fill("我的奖金下周发。")
    then(press, second, "试一试")
    expect(second.locator("#now")).to_contain_text("90 天")
    expect(second.locator("#proposed")).to_contain_text("不保存薪酬信息。")
    now, proposed = (second.locator(part).bounding_box() for part in ("#now", "#proposed"))
    assert now["y"] == proposed["y"]
    then(follow, second, "‹ 提案")
    then(press, second, "批准")
    then(press, second, "启用此路由表")

    with refused("rule_refused"):
        site.memory.remember("我的奖金下周发。", user_id="wei")
    assert (
        site.memory.remember("我喜欢划船。", user_id="wei").expires_at - site.clock()
    ).days == 30
    after = site.memory.rules().table.splitlines()
    assert [line for line in before.splitlines() if line not in after] == ["    retention_days: 90"]


def test_a_draft_outlasts_a_language_back_a_session_and_another_activation(site, sign_in):
    key = site.key("reviewer", name="Tom")
    page = sign_in(key)
    draft(page)
    days(page).fill("45")
    press(page, "Check the changes")
    page.get_by_label("Never masked").fill("Desk Lamp")

    def is_kept():
        expect(page.locator("[name='days.user-write']")).to_have_value("45")
        expect(page.locator("[name=allow]")).to_have_value("Desk Lamp")

    follow(page, "中文")
    is_kept()
    follow(page, "English")
    is_kept()
    follow(page, "Overview")
    page.go_back()
    is_kept()

    site.clock.advance(hours=9)
    page.get_by_label("Reason").fill("Required by GDPR Art. 5(1)(e)")
    press(page, "Send for review")
    expect(page.get_by_text("Your session has ended")).to_be_visible()
    page.locator("input[name=key]").fill(key)
    press(page, "Sign in")
    is_kept()

    site.activate(site.memory.rules().table.replace("basis: contract", "basis: consent"))
    press(page, "Send for review")
    expect(page.get_by_role("alert")).to_contain_text("The table has changed")
    is_kept()
    press(page, "Send for review")
    expect(page.locator("#changes blockquote")).to_have_text("Required by GDPR Art. 5(1)(e)")
    expect(page.locator("#changes li")).to_have_text(
        [re.compile("Desk Lamp"), re.compile("45 days")]
    )
    draft(page)
    expect(days(page)).to_have_value("90")


def test_a_yaml_error_is_shown_at_its_line(site, sign_in):
    page = sign_in(site.key("reviewer"))
    draft(page)
    page.get_by_text("Everything else, in YAML").click()
    editor = page.get_by_label("Routing table")
    lines = editor.input_value().split("\n")
    lines[29] = "    when: {operation: write, user: false"
    editor.fill("\n".join(lines))
    press(page, "Check the changes")
    expect(page.get_by_role("alert")).to_contain_text("a { on this line is not closed")
    marked = int(page.locator(".editor .faulty").inner_text())
    follow(page, f"Line {marked}")
    chosen = editor.evaluate("area => area.value.slice(area.selectionStart, area.selectionEnd)")
    assert (marked, chosen) == (30, lines[29])


def test_an_edited_row_turns_the_overview_red_after_a_restart(site, sign_in):
    written, key = site.memory.remember("I like rowing.", user_id="wei"), site.key("officer")
    expect(sign_in(key).get_by_role("heading", name="The ledger verifies")).to_be_visible()
    site.close()
    site.allow_updates("entries")
    ((leaf,),) = site.sql("SELECT leaf FROM entries WHERE idx = ?", index := written.audit[0])
    site.sql("UPDATE entries SET leaf = ? WHERE idx = ?", leaf.replace(b"write", b"wrote"), index)
    site.start()
    with site.serving() as url:
        page = sign_in(key, url)
        expect(page.locator("#ledger.broken")).to_contain_text("The ledger does not verify")


def test_an_admin_gets_to_a_first_write_by_the_keyboard_alone(site, sign_in):
    page = sign_in(site.key("admin"))
    enter(page, "Make a key for your agent")
    tab_to(page, "Whose key it is")
    page.keyboard.type("support-bot")
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    enter(page, "Make the key")
    secret = page.locator("#made pre").inner_text()
    enter(page, "Store it")
    expect(page.locator("#written")).to_contain_text("<PERSON_1>, vegetarian")
    expect(page.get_by_role("row", name="support-bot")).to_contain_text("2025-01-31 12:00")
    assert site.as_key(secret).recall("diet", user_id="test-user")
    assert {entry.actor_name for entry in site.memory.trail(action="write")} == {"support-bot"}
    enter(page, "Keys")
    assert secret not in page.content()
    enter(page, "Overview")
    expect(page.locator("#start")).to_have_count(0)


def test_the_reference_sends_a_real_request_and_asks_no_other_host(site, sign_in, url):
    page = sign_in(site.key("admin"))
    page.goto(f"{url}/docs")
    press(page, "Authorize")
    page.locator(".modal-ux input").fill(site.key("agent"))
    page.get_by_label("Apply credentials").click()
    press(page, "Close")
    page.get_by_text("Mask and store one memory.").click()
    expect(page.get_by_text("idempotency_key_reused")).to_be_visible()
    press(page, "Try it out")
    press(page, "Execute")
    expect(page.locator(".live-responses-table")).to_contain_text("<PERSON_1>")
    assert len(site.texts("u1")) == 1
