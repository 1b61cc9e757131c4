"""The guard's names. This package cannot import the guard, so a test keeps the two equal."""

from collections.abc import Mapping
from types import MappingProxyType

TYPES: Mapping[str, str] = MappingProxyType(
    {
        "PERSON": "token",
        "HANDLE": "token",
        "EMAIL_ADDRESS": "token",
        "PHONE_NUMBER": "token",
        "IBAN_CODE": "token",
        "BANK_ACCOUNT": "token",
        "NATIONAL_ID": "token",
        "PASSPORT": "token",
        "DRIVER_LICENSE": "token",
        "LICENSE_PLATE": "token",
        "IP_ADDRESS": "token",
        "MAC_ADDRESS": "token",
        "STREET_ADDRESS": "token",
        "BIRTH_DATE": "token",
        "CREDIT_CARD": "redact",
        "SECRET": "redact",
    }
)

NEVER_STORED = frozenset({"SECRET", "CREDIT_CARD"})

# Presidio's country recognizers that work by pattern, each named by the type that it finds.
_RECOGNIZERS = """
    ABA_ROUTING_NUMBER AU_ABN AU_ACN AU_MEDICARE AU_TFN CA_POSTAL_CODE CA_SIN DE_BSNR
    DE_FUEHRERSCHEIN DE_HANDELSREGISTER DE_HEALTH_INSURANCE DE_ID_CARD DE_KFZ DE_LANR DE_PASSPORT
    DE_PLZ DE_SOCIAL_SECURITY DE_TAX_ID DE_TAX_NUMBER DE_VAT_ID ES_NIE ES_NIF ES_PASSPORT
    FI_PERSONAL_IDENTITY_CODE IN_AADHAAR IN_GSTIN IN_PAN IN_PASSPORT IN_VEHICLE_REGISTRATION
    IN_VOTER IT_DRIVER_LICENSE IT_FISCAL_CODE IT_IDENTITY_CARD IT_PASSPORT IT_VAT_CODE KR_BRN
    KR_DRIVER_LICENSE KR_FRN KR_PASSPORT KR_RRN MEDICAL_LICENSE NG_NIN NG_VEHICLE_REGISTRATION
    PH_PASSPORT PH_TIN PH_UMID PL_PESEL SE_ORGANISATIONSNUMMER SE_PERSONNUMMER SG_NRIC_FIN SG_UEN
    TH_TNIN TR_LICENSE_PLATE TR_NATIONAL_ID UK_DRIVING_LICENCE UK_NHS UK_NINO UK_PASSPORT
    UK_POSTCODE UK_VEHICLE_REGISTRATION US_BANK_NUMBER US_CLAIM_NUMBER US_DRIVER_LICENSE
    US_HEALTH_INSURANCE_MEMBER_ID US_ITIN US_MBI US_NPI US_PASSPORT US_PRESCRIPTION_NUMBER
    US_PRIOR_AUTHORIZATION_NUMBER US_PROVIDER_TAX_ID US_REFERRAL_NUMBER US_SSN
    ZA_COMPANY_REGISTRATION ZA_DRIVER_LICENSE ZA_ID_NUMBER ZA_INCOME_TAX_NUMBER ZA_LICENSE_PLATE
    ZA_PASSPORT ZA_TRAFFIC_REGISTER_NUMBER ZA_VAT_NUMBER
"""
RECOGNIZERS = tuple(_RECOGNIZERS.split())

CATEGORIES = (
    "health",
    "religion",
    "politics",
    "ethnicity",
    "sexuality",
    "union",
    "biometric",
    "criminal",
)

# Under `pii` and `category`: at least one was found, whichever it is.
ANY = "any"
