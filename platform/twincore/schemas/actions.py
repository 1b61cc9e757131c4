"""Every action that an entry can name. The export, the console and the replays follow from this."""

from enum import Flag, StrEnum, auto
from typing import Self


class Does(Flag):
    NOTHING_SPECIAL = 0
    EMBEDS = auto()  # stores a version of a memory, which goes to a core
    RECORDS = auto()  # stores a version of a record, which goes to none
    REMOVES = auto()
    READS = auto()  # shows a user's data, so the export and "who read it" list it
    IN_CLEAR = auto()
    ROUTED = auto()  # keeps its traits, so a proposal's impact counts it
    STORES = EMBEDS | RECORDS
    CHANGES = STORES | REMOVES


class Action(StrEnum):
    """The stored name, the console's label in English and Chinese, and what it does."""

    label: str
    chinese: str
    does: Does

    def __new__(
        cls, name: str, label: str, chinese: str, does: Does = Does.NOTHING_SPECIAL
    ) -> Self:
        action = str.__new__(cls, name)
        action._value_, action.label, action.chinese, action.does = name, label, chinese, does
        return action

    @classmethod
    def that(cls, does: Does) -> tuple[Self, ...]:
        return tuple(action for action in cls if action.does & does)

    WRITE = "write", "Write", "写入", Does.EMBEDS | Does.ROUTED
    UPDATE = "update", "Correction", "更正", Does.EMBEDS | Does.ROUTED
    DELETE = "delete", "Deletion", "删除", Does.REMOVES
    EXPIRE = "expire", "Expiry", "到期", Does.REMOVES
    SKIP = "skip", "Skipped as chatter", "跳过闲聊", Does.ROUTED
    MERGE = "merge", "Users merged", "合并用户"
    MOVE = "move", "Moved by a merge", "随合并迁入", Does.EMBEDS
    MOVE_RECORD = "move.record", "Record moved by a merge", "记录随合并迁入", Does.RECORDS
    RECALL = "recall", "Recall", "召回", Does.READS | Does.ROUTED
    LIST = "list", "List", "列出", Does.READS | Does.ROUTED
    GET = "get", "View", "查看", Does.READS | Does.ROUTED
    DERIVE = "derive", "Fact derived", "提取事实", Does.RECORDS
    RECORD = "record", "Record stored", "存储记录", Does.RECORDS | Does.ROUTED
    REVISE = "revise", "Record revised", "修订记录", Does.RECORDS | Does.ROUTED
    MASK = "mask", "Masking", "脱敏", Does.RECORDS | Does.ROUTED
    UNMASK = "unmask", "Tokens filled", "填回令牌", Does.READS | Does.ROUTED | Does.IN_CLEAR
    FACTS = "facts", "Facts read", "读取事实", Does.READS | Does.ROUTED
    SCENES = "scenes", "Scenes read", "读取场景", Does.READS | Does.ROUTED
    PROFILE = "profile", "Profile read", "读取画像", Does.READS | Does.ROUTED
    BLOCKS = "blocks", "Blocks read", "读取记忆块", Does.READS | Does.ROUTED
    STATE = "state", "State read", "读取会话状态", Does.READS | Does.ROUTED
    STEPS = "steps", "Steps read", "读取步骤", Does.READS | Does.ROUTED
    CONTEXT = "context", "Context built", "生成上下文", Does.READS | Does.ROUTED
    AGENT_CHECKPOINTS = (
        "checkpoints",
        "Agent checkpoints read",
        "读取智能体检查点",
        Does.READS | Does.ROUTED | Does.IN_CLEAR,
    )
    EXTRACT = "extract", "Sent to the LLM", "发送给大模型", Does.READS
    SEND = "send", "Sent to a model", "发送给上游模型", Does.READS | Does.ROUTED
    REVEAL = "reveal", "Reveal", "还原", Does.READS | Does.ROUTED | Does.IN_CLEAR
    EXPORT = "export", "Export", "导出", Does.READS | Does.IN_CLEAR
    AUDIT = "audit", "Read in the trail", "在轨迹中读取"
    FIND_PERSON = "search.value", "Search by a value", "按值查找"
    MENTIONS = "mentions", "Mentions read", "读取提及内容", Does.READS
    ELSEWHERE = "elsewhere", "Shared values revealed", "还原共有的值", Does.READS | Does.IN_CLEAR
    EXPOSURE = "exposure", "Breach scope read", "查看泄露范围"
    JOIN = "join", "Join across cores", "跨内核关联"
    REFUSE = "refuse", "Refusal", "拒绝", Does.ROUTED
    ERASE = "erase", "Erasure", "清除"
    ERASE_VALUE = "erase.value", "Value erased", "清除某个值"
    REQUEST_RECEIVE = "request.receive", "Request received", "收到请求"
    REQUEST_COMPLETE = "request.complete", "Request completed", "请求已完成"
    REQUEST_NO_DATA = "request.no_data", "Request found no data", "请求无对应数据"
    REQUEST_IDENTIFY = "request.identify", "Request given to a user", "确认请求所属用户"
    REQUEST_AMEND = "request.amend", "Request amended", "请求已补充"
    REQUEST_OVERTAKE = "request.overtake", "Request closed by an erasure", "请求因清除而关闭"
    CONTROLLER_SET = "controller.set", "Controller’s details set", "设置控制者信息"
    REQUEST_HOLD = "request.hold", "Request held", "请求暂缓"
    REQUEST_EXTEND = "request.extend", "Request extended", "请求延期"
    REQUEST_REFUSE = "request.refuse", "Request refused", "请求被拒绝"
    HOLD_PLACE = "hold.place", "Hold placed", "设置保全"
    HOLD_RELEASE = "hold.release", "Hold released", "解除保全"
    RULES_PROPOSE = "rules.propose", "Rules proposed", "提议规则"
    RULES_APPROVE = "rules.approve", "Rules approved", "批准规则"
    RULES_REJECT = "rules.reject", "Rules rejected", "驳回规则"
    RULES_ACTIVATE = "rules.activate", "Rules activated", "启用规则"
    RETENTION_APPLY = (
        "retention.apply",
        "Retention applied to what is stored",
        "保存期限适用于已存数据",
    )
    KEY_CREATE = "key.create", "Key created", "创建密钥"
    KEY_REVOKE = "key.revoke", "Key revoked", "吊销密钥"
    KEY_SUSPEND = "key.suspend", "Key suspended", "停用密钥"
    KEY_RESTORE = "key.restore", "Key restored", "恢复密钥"
    SIGN_IN = "sign-in", "Single sign-on", "单点登录"
    BACKUP = "backup", "Backup", "备份"
    RESTORE = "restore", "Restore from backup", "从备份恢复"
    STATUS_RESTORE = "standing.restore", "Choices restored", "恢复用户的选择"
    FSCK = "fsck", "Stores checked", "检查存储"
    FSCK_LOST_KEYS = "fsck.lost-keys", "Lost keys given up", "放弃丢失的密钥"
    CLOCK_BEHIND = "clock.behind", "Clock behind the ledger", "时钟落后于账本"
    CLOCK_CONFIRM = "clock.confirm", "Clock confirmed", "确认时钟"
    VACUUM = "vacuum", "Stores vacuumed", "整理存储"
    REINDEX = "reindex", "Cores rebuilt", "重建内核"
    ROTATE_SIGNING_KEY = "rotate.signing-key", "Signing key rotated", "轮换签名密钥"
    ROTATE_MASTER_KEY = "rotate.master-key", "Master key rotated", "轮换主密钥"
    COOL = "cool", "Went cold", "转入冷层"
    WAKE = "wake", "Woken", "唤醒"
    PURGE = "purge", "Erased data purged", "清理已清除的数据"
    REQUEST_RESTORE = "request.restore", "Request restored", "恢复请求"
    MIGRATE = "migrate", "Moved to server mode", "迁至服务器模式"
