"""Word lists for keyword search."""

_STOP_WORDS = """
a about after again all also am an and any are as at be because been before being between both but
by can could did do does doing during each for from had has have having he her here hers herself
him himself his how i if in into is it its itself just me might more most must my myself no nor
not of off on once only or other our ours ourselves out over own same shall she should so some
such than that the their theirs them themselves then there these they this those through to too
until up us very was we were what when where which while who whom whose why will with would you
your yours yourself yourselves
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())

# Particles, pronouns and question words. They still count in a pair with another character.
STOP_CHARACTERS = frozenset("的了是在我你您他她它们吗呢吧啊呀哦和与也都就这那有个什么哪谁怎很过着")

# Forms that a suffix stemmer cannot join: the base, then the others. Forms that are commonly
# another word (left, rose, bit, lay) are not here.
_IRREGULAR = """
become became, begin began begun, bite bitten, blow blew blown, break broke broken, bring brought,
build built, buy bought, catch caught, child children, choose chose chosen, come came, deal dealt,
dig dug, draw drew drawn, dream dreamt, drink drank drunk, drive drove driven, eat ate eaten,
fall fell fallen, feed fed, feel felt, fight fought, find found, fly flew flown, foot feet,
forget forgot forgotten, forgive forgave forgiven, freeze froze frozen, get got gotten,
give gave given, go went gone goes, grow grew grown, hang hung, hear heard, hide hid hidden,
hold held, keep kept, knife knives, know knew known, lead led, learn learnt, lend lent, lose lost,
make made, man men, mean meant, meet met, mouse mice, overcome overcame, pay paid,
ride rode ridden, ring rang rung, run ran, say said, see saw seen, seek sought, sell sold,
send sent, shake shook shaken, shoot shot, show shown, sing sang sung, sink sank sunk, sit sat,
sleep slept, speak spoke spoken, spend spent, stand stood, steal stole stolen, stick stuck,
strike struck, swim swam swum, take took taken, teach taught, tear tore torn, tell told,
think thought, throw threw thrown, tooth teeth, understand understood, wake woke woken,
wear wore worn, wife wives, win won, woman women, write wrote written,
mother mom mum moms mommy, father dad dads daddy, grandmother grandma granny, grandfather grandpa,
child kid kids, favorite favourite favourites fave fav, color colour colours, photo pic pics,
television tv, bicycle bike bikes
"""
BASE_FORMS = {
    form: group.split()[0] for group in _IRREGULAR.split(",") for form in group.split()[1:]
}
