"""Every language's words that the patterns read. `words` explains the notation.

No language is detected, so all lists apply to all text. A word that means something else in
another language is listed only with a neighbour, in capitals or with a colon.
"""

from twincore_guard._rules.words import Words

# Grammar between a label and its value.

IS = Words(
    en="is was",
    zh="",
    de="ist war lautet(e) heißt wäre",
    fr="est était sera c'est c'était",
    es="es era será sería",
    it="è(') era sarà",
    nl="is was luidt wordt",
)
STILL = Words(
    en="now still",
    zh="",
    de="jetzt nun übrigens noch immer wieder",
    fr="maintenant désormais toujours bien",
    es="ahora todavía",
    it="ora adesso ancora sempre",
    nl="nu nog steeds trouwens",
)
# As in "the password for the router".
OF = Words(
    en="for to of on at",
    zh="",
    de="für(s) vo{m,n} zu(m,r) de{r,s} meine{r,s} bei(m)",
    fr="pour de(s) du sur",
    es="de(l) para",
    it="di de{l,ll,llo,lla,i} per",
    nl="van voor",
)
# As in "mot de passe wifi".
WHICH = Words(
    en="wi_fi admin",
    zh="",
    de="wlan neu alt",
    fr="actuel temporaire provisoire administrateur",
    es="actual nueva temporal provisional",
    it="attuale nuova temporanea provvisoria",
    nl="nieuw oud",
)
# As in "I changed my password to". The English "to" is read with its verb.
CHANGED_TO = Words(
    en="",
    zh="",
    de="(geändert_){auf,in,zu}",
    fr="en par",
    es="a por",
    it="in con",
    nl="({gewijzigd,veranderd}_){in,naar}",
)
AND = Words(
    en="and but so if",
    zh="",
    de="und aber falls danke bitte",
    fr="et mais si merci",
    es="y pero si gracias",
    it="e ma se grazie",
    nl="en maar als bedankt",
)
MY = Words(
    en="my the our your his her",
    zh="",
    de="{mein,dein,sein,ihr,unser}(e,er,es) das der",
    fr="mon ma ton ta son sa notre votre le",
    es="mi tu su nuestra la",
    it="(la_){mia,tua,sua,nostra} il_{mio,tuo,suo} la",
    nl="mijn m'n je jouw uw zijn haar ons het",
)
NUMBER = Words(
    en="id no. nr. num number code",
    zh="",
    de="nummer",
    fr="numéro n°",
    es="número núm.",
    it="numero n.",
    nl="nummer",
)

# Secrets.

PASSWORD = Words(
    en="-pass{word,wd} pass{code,phrase} pwd",
    zh="密码 密碼 口令",
    de="-passwort -kennwort password",
    fr="mot_de_passe mot_de_pass mot_passe phrase_{secrète,de_passe} password",
    es="contraseña contrasenia {mi,tu,su}_clave clave_{de_acceso,secreta,wifi,del_wifi} password",
    it="password parola_d'accesso",
    nl="-wachtwoord -paswoord",
)
# Also other words, so that only a value which is no word counts.
MAYBE_PASSWORD = Words(
    en="pass pw",
    zh="",
    de="",
    fr="mdp",
    es="clave",
    it="parola_d'ordine",
    nl="ww",
)
KEY = Words(
    en="-{api,access,secret,private,auth,app,licence,license,encryption,signing,account}_key "
    "-secret -token -credential(s) -authorization",
    zh="密钥 秘钥 令牌",
    de="{api,zugangs,zugriffs,lizenz,wlan,netzwerk}_schlüssel geheimer_schlüssel",
    fr="clé_{api,d'api,secrète,privée,d'accès,de_licence,wifi,wpa} jeton(_d'accès)",
    es="clave_{api,de_api,de_la_api,privada,de_licencia}",
    it="chiave_{api,segreta,privata,di_accesso,di_licenza}",
    nl="{api,toegangs,licentie,geheime}_sleutel",
)
PIN = Words(
    en="pin cvv(2) cvc otp passcode {security,verification,2fa,door,gate,alarm,access}_code",
    zh="验证码 安全码 密码",
    de="geheim{zahl,nummer} PUK TAN {meine,die,sms}_tan karten{pin,prüfnummer} prüfziffer "
    "{sicherheits,bestätigungs,verifizierungs,zugangs,tür,entsperr,einmal}_code",
    fr="code_{secret,confidentiel,d'accès,d'entrée} digicode cryptogramme(_visuel) "
    "code_de_{sécurité,vérification,la_porte,l'alarme,(ma_)carte}",
    es="{mi,tu,su,la}_clave número_secreto "
    "código_{secreto,de_seguridad,de_verificación,de_acceso,de_la_puerta,de_la_alarma}",
    it="codice_{segreto,di_sicurezza,di_verifica,di_accesso,d'accesso,di_sblocco}",
    nl="{beveiligings,verificatie,toegangs,deur,inlog}_code",
)
# A message that delivers a one-time code.
YOUR_CODE = Words(
    en="",
    zh="",
    de="{ihr,dein}_code",
    fr="{votre,ton}_code mon_code:",
    es="{tu,su}_código",
    it="{tuo,suo}_codice",
    nl="{je,jouw,uw}_code",
)
# What people say about a password or a user name, as opposed to what it is.
REMARK = Words(
    en="no(t) too very so a(n) the my your his her our their this that it in on at for to and or "
    "but of wrong (in)correct (in)valid weak strong long short (in)secure safe same different "
    "broken easy hard good bad fine ok okay old new empty blank lost stolen forgotten hidden "
    "written sent kept set reset now still also just only never always about something what case "
    "due being important optional mandatory necessary unknown private secret simple complex "
    "please here there case_sensitive unique temporary identical similar unchanged sufficient "
    "enough visible active ready gone either one under like less more with from",
    zh="",
    de="vergessen mir uns nicht(s) kein(e) ein(e) der die das mein dein ihr sehr leider schon "
    "doch auch nur ganz viel "
    "bitte hier dort weg falsch korrekt sicher schwach stark kurz lang(e) alt neu leer gut "
    "schlecht geheim privat einfach leicht schwer kompliziert komplex egal anders gleich dasselbe "
    "aktiv aktuell pflicht(feld) mist müll sache mindestens okay kaputt futsch da raus",
    fr="pas un(e) le la les mon ton son votre très trop bien déjà encore aussi ici là dans sur bon "
    "mauvais faux (in)correct (in)valide faible fort sûr court long vide simple facile difficile "
    "complexe secret nouveau ancien robuste solide nul expiré oublié erroné bloqué modifié changé "
    "sécurisé veuillez minimum celui prêt bête",
    es="no un(a) el la lo mi tu su muy demasiado aquí esta esa otra igual (in)correct{a,o} "
    "(in)segura débil fuerte corta larga fácil difícil secreta nueva vieja antigua buena mala "
    "errónea vacía simple sencilla compleja mía tuya suya mínimo nula",
    it="non un(a) il la lo mia tua sua molto troppo già qui questa quella uguale (s)corrett{a,o} "
    "(in)valid{a,o} (in)sicura debole forte corta lunga facile difficile segreta nuova vecchia "
    "buona giusta vuota semplice complessa diversa richiesta persa compromessa minimo scritta",
    nl="niet geen een het de mijn je uw te erg heel al ook hier daar weg kwijt fout(ief) goed "
    "juist "
    "correct zwak sterk kort lang oud nieuw leeg geheim privé simpel hetzelfde anders slecht "
    "actief minimaal uniek prima",
)

# Accounts and documents.

CARD = Words(
    en="-card visa amex maestro unionpay cc(num,no,number)",
    zh="卡",
    de="-karte(n)(nummer,nr)",
    fr="carte CB",
    es="tarjeta",
    it="carta",
    nl="-kaart(nummer) -cardnummer pasnummer",
)
BANK_ACCOUNT = Words(
    en="-account -acct a/c routing sort_code",
    zh="账号 帐号 账户 帐户 賬號 帳號",
    de="-konto(nummer,nr) kto(nr) bankleitzahl blz bankverbindung",
    fr="compte: {mon,numéro,n°,no}_(de_)compte compte_{bancaire,courant} RIB rib:",
    es="cuenta: {mi,número,no}_(de_)cuenta cuenta_{bancaria,corriente}",
    it="conto: {mio,numero}_(di_)conto conto_{corrente,bancario} c/c",
    nl="rekening_{nummer,nr} {bank,spaar,betaal}rekening(nummer)",
)
NATIONAL_ID = Words(
    en="ssn social_{security,is,insurance} itin tax(payer)_{id,number,file} nino: NINO ni_number "
    "national_{id,insurance,identity} identity_{card,number} id_{card,number,no} resident_id "
    "personal_{id,number} my_id nhs medicare aadha(a)r hkid nric pesel cpf cpr pps(n) "
    "personnummer fiscal_code",
    zh="身份证 身份證 身分證 证件号 社保(卡)号 医保(卡)号 居住证",
    de="steuer_{id,nummer,nr,identifikationsnummer} steuerliche_identifikationsnummer idnr "
    "(personal)ausweis(nummer,nr) perso: -versicherten_{nummer,nr} ahv(nummer) "
    "{sozial,renten,kranken}versicherungs_{nummer,nr} {sv,rv}_{nummer,nr}",
    fr="sécurité_sociale {numéro,n°,no,num}_(de_)sécu nir {numéro,identifiant}_fiscal cni "
    "{carte,pièce}_(nationale_)d'identité carte_vitale titre_de_séjour registre_national "
    "numéro_{avs,national}",
    es="dni nif NIE {mi,su,tu,el}_nie nie: nuss seguridad_social curp tarjeta_sanitaria "
    "{documento,carné,carnet,cédula}_(nacional_)de_identidad identificación_fiscal",
    it="codice_fiscale cod._fisc. carta_{d',di_}identità tessera_sanitaria permesso_di_soggiorno "
    "documento_{d',di_}identità",
    nl="bsn(nummer) burger_service_nummer sofi_nummer rijksregister(nummer) "
    "identiteits{kaart,bewijs}(nummer) id_kaart(nummer)",
)
PASSPORT = Words(
    en="passport",
    zh="护照 護照 通行证",
    de="reisepass(nummer,nr) pass_{nummer,nr}",
    fr="passeport",
    es="pasaporte",
    it="passaporto",
    nl="paspoort(nummer,nr)",
)
LICENCE = Words(
    en="driv{er,er's,ing}_licen{c,s}e licen{c,s}e_{number,no} dl_{#,no,number}",
    zh="驾驶证 驾照 駕照",
    de="führerschein(nummer,nr) führerausweis",
    fr="permis_(de_)conduire {numéro,n°}_(de_)permis mon_permis:",
    es="{carné,carnet,permiso,licencia}_(de_){conducir,conducción}",
    it="patente_(di_)guida {mia,numero,numero_di,numero_della}_patente patente:",
    nl="rijbewijs(nummer,nr)",
)
PLATE = Words(
    en="{licence,license,number,car,my}_plate plate_{number,no} car_reg",
    zh="车牌 車牌",
    de="-kennzeichen nummernschild",
    fr="immatriculation immatriculé(e) ma_plaque",
    es="matrícula",
    it="targa targat{a,o}",
    nl="kenteken nummerplaat",
)

# Ways to reach a person.

PHONE = Words(
    en="-phone caller_id tel mobile cell fax landline whatsapp sms call ring dial text reach "
    "contact message "
    "answer {my,his,her,your,their,new,home,work,this}_number {office,desk}: "
    "{office,desk}_{on,at,number,line}",
    zh="电话 電話 手机 手機 座机 号码 號碼 联系 致电 拨打 传真",
    de="-telefon(nummer,nr,isch) -handy{nummer,nr} handy: {mein,aufs,am}_handy mobil(nummer,nr) "
    "mobilfunknummer -rufnummer festnetz(nummer) faxnummer durchwahl anrufen ruf(e,t)_mich "
    "rufen_sie erreichbar erreich{st,en,t}_(sie_)mich {meine,seine,ihre,deine,neue}_nummer",
    fr="téléphone(r,z) tél portable: {mon,de}_portable fixe: (r)appel{er,ez,le} joignable joindre "
    "contacte{r,z} gsm {mon,ton,son,votre,nouveau}_numéro:",
    es="teléfono tlf(no) tfno móvil celular fijo: llam{ar,arme,ame,e,en,a_al} llámame "
    "{mi,tu,su,nuevo}_número:",
    it="telefono cellulare fisso: chiam{ami,armi,are,atemi,a_il,a_al} recapito contatta{mi,rmi} "
    "{mio,tuo,suo,nuovo}_numero:",
    nl="-telefoon(nummer,nr) mobiel(e_nummer,nummer) bel_{me,mij,naar,ons} bellen bereikbaar "
    "bereiken {mijn,m'n,zijn,haar,nieuwe}_nummer",
)
USER_NAME = Words(
    en="instagram insta twitter tiktok telegram discord snapchat skype wechat github venmo handle "
    "-user_name screen_name gamertag",
    zh="微信(公众) 公众 v信 vx 微博 抖音 qq 用户名",
    de="-benutzername nutzername {anmelde,login}_name",
    fr="nom_(d')utilisateur pseudo:",
    es="nombre_(de_)usuario mi_usuario",
    it="nome_utente",
    nl="gebruikersnaam inlognaam",
)
# What follows these may also be a number or a machine's id, which stays.
ACCOUNT_ID = Words(
    en="{user,customer,account,member,client,login,profile,passenger,employee}_id my_id login user",
    zh="用户_id 账号 帐号",
    de="{benutzer,nutzer,kunden}_{id,kennung} benutzer",
    fr="identifiant(_client) utilisateur",
    es="usuario id_de_cliente",
    it="utente id_cliente",
    nl="{gebruikers,klant}_id gebruiker",
)
# Plain "name", "nom" and "nombre" are missing, as things have them too.
NAME = Words(
    en="-{first,last,full,given,family,middle,maiden,legal,sur,nick}_name",
    zh="",
    de="{vor,nach,familien,geburts,mädchen,zu,spitz}_name vollständiger_name kontoinhaber(in)",
    fr="prénom(s) nom_{de_famille,de_naissance,de_jeune_fille,complet,d'usage}",
    es="apellido(s)(1,2) nombre_{completo,de_pila}",
    it="cognome nome_{completo,di_battesimo}",
    nl="{voor,achter,familie,meisjes,roep,volledige}_naam voornamen rekeninghouder",
)
INTRODUCTION = Words(
    en="",
    zh="",
    de="ich_heiße mein_name_ist",
    fr="m'appelle mon_(pré)nom_est",
    es="me_llamo mi_nombre_es",
    it="mi_chiamo mio_nome_è",
    nl="ik_heet mijn_naam_is",
)
CHINESE_ROLES = (
    "收货人|收件人|联系人|寄件人|发件人|收款人|持卡人|投保人|被保险人|乘车人|乘机人|入住人|户名"
)

# Addresses.

ADDRESS = Words(
    en="-address(_line)(_1) street",
    zh="",
    de="-adresse -anschrift straße",
    fr="rue",
    es="dirección domicilio calle",
    it="indirizzo",
    nl="-adres straat",
)
LIVES_AT = Words(
    en="",
    zh="",
    de="wohn{e,t,en,haft}(_in) {adresse,anschrift}(_ist,_lautet)",
    fr="habite(_au) adresse_est",
    es="viv{o,e,imos}_en dirección(_es)",
    it="abit{o,a,iamo}_in indirizzo(_è)",
    nl="woon(t)(_op,_aan)(_de,_het) adres(_is)",
)
STREET_BEFORE_NAME = Words(
    en="ulica rua",
    zh="",
    de="",
    fr="rue allée impasse",
    es="gran_vía calle c/ avenida avda. carrer",
    it="viale piazza piazzale vicolo",
    nl="laan_van",
)
# Also everyday words, here or in another language.
MAYBE_STREET_BEFORE_NAME = Words(
    en="",
    zh="",
    de="",
    fr="avenue av. boulevard bd chemin quai place route cours",
    es="plaza ronda paseo carretera camino",
    it="via corso largo strada",
    nl="",
)
STREET_ENDING = Words(
    en="gatan vägen vej veien katu",
    zh="",
    de="straße str. weg gasse platz allee chaussee",
    fr="",
    es="",
    it="",
    nl="straat laan gracht plein singel dreef steeg kade dijk",
)
# As in "An der Mühle" and "Van Baerlestraat".
BEFORE_A_STREET = Words(
    en="",
    zh="",
    de="am an_de{r,n} im in_de{r,n} auf_de{m,r} zu{m,r} unter_den {alt,neu,groß,klein,lang}e(r)",
    fr="",
    es="",
    it="",
    nl="van(_de,_der) sint oude nieuwe eerste tweede derde lange korte grote",
)
PARTICLE = Words(
    en="",
    zh="",
    de="von",
    fr="de(s) du la le(s) l' d'",
    es="del los las",
    it="di de{i,gli,lla,lle,llo,ll'} da do",
    nl="van de{n,r} te{n,r}",
)
# A street's name has none of these, so it is a sentence that mentions a street.
NOT_IN_A_STREET = Words(
    en="the a an of on in to at and or for from down up my our this that is are was off by with "
    "more new different other great am pm mile(s) km block(s) min(s) minute(s) hour(s) day(s) "
    "week(s) year(s)",
    zh="",
    de="und oder ist dem den bitte danke",
    fr="et ou est à en pour depuis pendant vers avec sur dans il je merci",
    es="y o es hasta desde por para con sobre durante hace un(a,os,as) que tiene hay gracias",
    it="e è per alle ore con tra fra ha grazie",
    nl="of voor met naar om bedankt",
)
# These end like a street.
NOT_A_STREET = Words(
    en="",
    zh="",
    de="{arbeits,sitz,park,stell,steh,speicher,fenster,gang,tabellen,start,listen,studien}platz "
    "{camping,spiel,steck,liege,kita}platz {heim,rück,hin,um,aus,vor,fuß,arbeits,schul}weg "
    "{brems,durch,hinweg,lösungs,rechen,ein,mehr}weg {einbahn,sack}{straße,gasse}",
    fr="",
    es="",
    it="",
    nl="{onder,snel,om,terug,heen,ver,halver}weg",
)

# Birth dates.

BIRTH = Words(
    en="born -birth(_day,_date) dob d.o.b b_day",
    zh="生日 出生 生于 生於",
    de="geboren geb. geburts{datum,tag} geb._datum",
    fr="né(e)_{le,en} né(e)s_le naissance anniversaire ddn",
    es="nacid{o,a} nací nació nacimiento fecha_nac. cumpleaños mi_cumple",
    it="nat{o,a}_{il,l'} nascita compleanno",
    nl="geboren geboorte_{datum,dag} verjaardag jarig",
)
# A place follows, and then the date.
BORN_IN = Words(
    en="born_{in,at}",
    zh="",
    de="geboren_in",
    fr="né(e)_à",
    es="{nacido,nacida,nací,nació}_en",
    it="nat{o,a}_{a,ad,in}",
    nl="geboren_{in,te}",
)
BORN_AFTER_DATE = Words(
    en="is_{my,his,her}_{birthday,date_of_birth}",
    zh="",
    de="geboren geburtstag ist_mein_geburtstag zur_welt",
    fr="{est,c'est}_mon_anniversaire",
    es="es_mi_cumpleaños",
    it="è_il_mio_compleanno",
    nl="geboren jarig is_mijn_verjaardag",
)
ON_THE_DAY = Words(
    en="on the in it's falls date of {mon,tues,wednes,thurs,fri,satur,sun}day",
    zh="",
    de="am den der im",
    fr="le",
    es="el día",
    it="il l'",
    nl="op",
)
MONTH = Words(
    en="jan(uary) feb(ruary) mar(ch) apr(il) may jun(e) jul(y) aug(ust) sep(t,tember) oct(ober) "
    "nov(ember) dec(ember)",
    zh="",
    de="januar jänner februar mär(z) mrz mai juni juli okt(ober) dez(ember)",
    fr="janv(ier) févr(ier) mars avr(il) mai juin juil(let) août septembre octobre novembre "
    "déc(embre)",
    es="ene(ro) febrero marzo abr(il) mayo junio julio ago(sto) se(p)tiembre octubre noviembre "
    "dic(iembre)",
    it="gen(naio) febbraio marzo aprile mag(gio) giu(gno) lug(lio) agosto set(tembre) ott(obre) "
    "dicembre",
    nl="januari februari maart mrt mei augustus",
)
FIRST_DAY = Words(en="", zh="", de="ersten", fr="premier", es="primero uno", it="primo", nl="")

# Numbers that are not personal.

BUSINESS = Words(
    en="order ticket invoice tracking shipment parcel ref reference sku isbn ean upc serial "
    "booking "
    "confirmation transaction txn issue build version part model item job po case product request "
    "trace receipt amount total price balance revenue count size bytes timestamp epoch seed "
    "reservation variant",
    zh="订单 工单 运单 快递 物流 单 发票 流水 交易 序列 编 货 型 金额 价格 余额",
    de="bestell(ung) auftrag rechnung sendung(sverfolgung) paket artikel buchung vorgang beleg "
    "serien referenz lieferschein transaktion produkt -betrag summe preis kontostand umsatz",
    fr="commande facture colis suivi référence réf. article produit réservation dossier série "
    "montant prix solde",
    es="pedido factura envío seguimiento paquete referencia artículo producto reserva localizador "
    "importe precio saldo",
    it="ordine fattura spedizione pacco riferimento articolo prodotto prenotazione pratica importo "
    "prezzo totale",
    nl="bestel(ling) factuur zending pakket referentie boeking reservering bedrag prijs totaal",
)
UNIT = Words(
    en="usd eur gbp chf rmb cny dollars euro(s) yen yuan bytes ms km miles rows views users points "
    "tokens characters words lines records items people times steps requests minutes hours days",
    zh="元 块 万 亿 美元 人次",
    de="franken einwohner(n) menschen stück punkte zeichen jahre(n) "
    "minuten stunden (werk)tage(n) wochen meter kilometer prozent",
    fr="habitants personnes vues caractères ans heures jours semaines mètres",
    es="habitantes personas pesos dólares puntos caracteres años minutos horas metros veces "
    "días semanas",
    it="abitanti persone punti caratteri anni minuti giorni settimane metri volte",
    nl="inwoners mensen stuks punten tekens keer jaar (werk)dagen weken",
)
