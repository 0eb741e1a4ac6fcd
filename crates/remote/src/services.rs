//! From each service's usual environment variables to a store.

use std::sync::Arc;
use std::time::Duration;

use bitsift_io::remote::{Service, Url};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as S3Key};
use object_store::azure::{AzureConfigKey as AzureKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey as GcsKey};
use object_store::list::PaginatedListStore;
use object_store::{
    ClientConfigKey, ClientOptions, CredentialProvider, HeaderMap, HeaderValue, ObjectStore,
    RetryConfig,
};
use reqwest::header::ACCEPT_ENCODING;

use crate::fault::Fault;
use crate::variables::{Variables, is_on};

const S3_KEYS: &str = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, as `eval \"$(aws configure \
    export-credentials --format env)\"` does for a profile, or AWS_SKIP_SIGNATURE=true for a public bucket";
const GCS_KEYS: &str = "set GOOGLE_APPLICATION_CREDENTIALS or run `gcloud auth application-default \
    login`, or set GOOGLE_SKIP_SIGNATURE=true for a public bucket";
const AZURE_KEYS: &str = "set AZURE_STORAGE_KEY, AZURE_STORAGE_SAS_TOKEN or AZURE_USE_AZURE_CLI=true, \
    or AZURE_SKIP_SIGNATURE=true for a public container";

pub struct Store {
    pub lister: Arc<dyn PaginatedListStore>,
    pub reader: Arc<dyn ObjectStore>,
}

/// Opens the bucket of `url`, and finds the credentials for it.
pub async fn open(url: Url<'_>, timeout: Duration) -> Result<Store, Fault> {
    let name = url.host();
    if !is_name(name, if url.service() == Some(Service::Azure) { "$@" } else { "" }) {
        return Err(Fault::Refused("this is no bucket's name".into()));
    }
    let options = ClientOptions::new()
        .with_user_agent(HeaderValue::from_static(crate::USER_AGENT))
        .with_timeout_disabled()
        .with_connect_timeout(timeout)
        .with_read_timeout(timeout);
    match url.service() {
        Some(Service::Gcs) => gcs(name, options).await,
        Some(Service::Azure) => azure(name, options).await,
        _ => s3(name, options).await,
    }
}

fn no_retries() -> RetryConfig {
    RetryConfig { max_retries: 0, ..RetryConfig::default() }
}

async fn s3(bucket: &str, options: ClientOptions) -> Result<Store, Fault> {
    let variables = Variables::read(&["AWS_"]);
    let mut builder = AmazonS3Builder::new().with_client_options(options).with_retry(no_retries());
    let aliases = [("AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_METADATA_ENDPOINT")];
    for (key, value) in variables.settings(&aliases)? {
        let value =
            if key == S3Key::MetadataEndpoint { value.trim_end_matches('/') } else { value };
        builder = builder.with_config(key, value);
    }
    let setting = |key| builder.get_config_value(&key);
    if setting(S3Key::Region).is_some_and(|region| !is_name(&region, "")) {
        return Err(Fault::Refused("AWS_REGION is no region's name".into()));
    }
    let is_signed = !is_on(setting(S3Key::SkipSignature).as_deref());
    let has_keys = setting(S3Key::AccessKeyId).is_some();
    let has_role = [
        S3Key::WebIdentityTokenFile,
        S3Key::ContainerCredentialsRelativeUri,
        S3Key::ContainerCredentialsFullUri,
    ];
    if is_signed && !has_keys {
        // The machine's role would be another identity than the one that was asked for.
        if variables.get("AWS_PROFILE").is_some() {
            return Err(Fault::Denied(format!("AWS_PROFILE is not read; {S3_KEYS}")));
        } else if is_on(variables.get("AWS_EC2_METADATA_DISABLED"))
            && has_role.into_iter().all(|key| setting(key).is_none())
        {
            return Err(Fault::Denied(format!("there are no credentials; {S3_KEYS}")));
        }
    }
    let endpoint = setting(S3Key::S3Endpoint).or(setting(S3Key::Endpoint));
    let is_plain = is_plain_http(endpoint, "AWS_ENDPOINT_URL")?;
    let store = Arc::new(builder.with_allow_http(is_plain).with_bucket_name(bucket).build()?);
    if is_signed {
        find_credentials(&**store.credentials(), S3_KEYS).await?;
    }
    Ok(Store { lister: store.clone(), reader: store })
}

async fn gcs(bucket: &str, options: ClientOptions) -> Result<Store, Fault> {
    let variables = Variables::read(&["GOOGLE_", "STORAGE_EMULATOR_HOST"]);
    let settings = variables.settings::<GcsKey>(&[])?;
    let builder = |options| {
        let mut builder = GoogleCloudStorageBuilder::new().with_client_options(options);
        // As in Google's own clients, an emulator gets no credentials.
        if let Some(host) = variables.get("STORAGE_EMULATOR_HOST") {
            let scheme = if host.contains("://") { "" } else { "http://" };
            let base = [scheme, host.trim_end_matches('/')].concat();
            builder = builder.with_config(GcsKey::BaseUrl, base).with_skip_signature(true);
        }
        let builder = settings.iter().fold(builder, |it, &(key, value)| it.with_config(key, value));
        let is_plain = builder.get_config_value(&GcsKey::BaseUrl);
        let is_plain = is_plain_http(is_plain, "GOOGLE_BASE_URL or STORAGE_EMULATOR_HOST")?;
        let builder =
            builder.with_config(GcsKey::Client(ClientConfigKey::AllowHttp), is_plain.to_string());
        Ok::<_, Fault>(builder.with_retry(no_retries()).with_bucket_name(bucket))
    };
    let listing = builder(options.clone())?;
    let is_signed = !is_on(listing.get_config_value(&GcsKey::SkipSignature).as_deref());
    let unusable = |error| unusable_settings("Google", error, GCS_KEYS);
    let lister = Arc::new(listing.build().map_err(unusable)?);
    if is_signed {
        find_credentials(&**lister.credentials(), GCS_KEYS).await?;
    }
    // Otherwise an object that is stored with gzip is expanded on the way, and has no ranges.
    let as_stored = HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("gzip"))]);
    let reading = builder(options.with_default_headers(as_stored))?;
    let reader = Arc::new(reading.with_credentials(lister.credentials().clone()).build()?);
    Ok(Store { lister, reader })
}

async fn azure(container: &str, options: ClientOptions) -> Result<Store, Fault> {
    let variables = Variables::read(&["AZURE_", "IDENTITY_ENDPOINT"]);
    let mut builder =
        MicrosoftAzureBuilder::new().with_client_options(options).with_retry(no_retries());
    let connection = variables.get("AZURE_STORAGE_CONNECTION_STRING").unwrap_or_default();
    for (key, value) in connection_settings(connection) {
        builder = builder.with_config(key, value);
    }
    let aliases = [
        ("AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME"),
        ("AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY"),
    ];
    for (key, value) in variables.settings(&aliases)? {
        builder = builder.with_config(key, value);
    }
    let setting = |key| builder.get_config_value(&key);
    let has_account = setting(AzureKey::AccountName).is_some_and(|name| is_name(&name, ""));
    if !has_account && !container.contains('@') && !is_on(setting(AzureKey::UseEmulator).as_deref())
    {
        return Err(Fault::Refused("set AZURE_STORAGE_ACCOUNT to the account's name".into()));
    }
    let is_signed = !is_on(setting(AzureKey::SkipSignature).as_deref());
    let is_plain = is_plain_http(setting(AzureKey::Endpoint), "AZURE_STORAGE_ENDPOINT")?;
    let builder = builder.with_allow_http(is_plain).with_url(format!("az://{container}"));
    let unusable = |error| unusable_settings("Azure", error, AZURE_KEYS);
    let store = Arc::new(builder.build().map_err(unusable)?);
    if is_signed {
        find_credentials(&**store.credentials(), AZURE_KEYS).await?;
    }
    Ok(Store { lister: store.clone(), reader: store })
}

/// What a connection string such as `AccountName=a;AccountKey=k` sets.
fn connection_settings(connection: &str) -> Vec<(AzureKey, String)> {
    let part = |name: &str| {
        let mut pairs = connection.split(';').filter_map(|pair| pair.trim().split_once('='));
        pairs.find(|pair| pair.0.eq_ignore_ascii_case(name)).map(|pair| pair.1.to_owned())
    };
    let scheme = part("DefaultEndpointsProtocol").unwrap_or_else(|| "https".into());
    let in_cloud = part("AccountName").zip(part("EndpointSuffix"));
    let in_cloud = in_cloud.map(|(account, suffix)| format!("{scheme}://{account}.blob.{suffix}"));
    // A string with a signature may name its account only in its endpoint.
    let in_endpoint = part("BlobEndpoint")
        .and_then(|endpoint| Some(endpoint.split_once("://")?.1.split_once('.')?.0.to_owned()));
    let settings = [
        (AzureKey::AccountName, part("AccountName").or(in_endpoint)),
        (AzureKey::AccessKey, part("AccountKey")),
        (AzureKey::SasKey, part("SharedAccessSignature")),
        (AzureKey::Endpoint, part("BlobEndpoint").or(in_cloud)),
        (AzureKey::UseEmulator, part("UseDevelopmentStorage")),
    ];
    settings.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}

/// Asks for credentials before any request, so that their lack is not taken for the bucket's fault.
async fn find_credentials<T>(
    provider: &dyn CredentialProvider<Credential = T>,
    advice: &str,
) -> Result<(), Fault> {
    let ask = async || provider.get_credential().await.map(drop).map_err(Fault::from);
    let found = match ask().await {
        Err(fault) if fault.is_transient() => ask().await,
        other => other,
    };
    found.map_err(|fault| {
        Fault::Denied(format!(
            "there are no credentials, for where they were asked {fault}; {advice}"
        ))
    })
}

/// Whether `endpoint`, which `variable` sets, asks for HTTP without TLS.
fn is_plain_http(endpoint: Option<String>, variable: &str) -> Result<bool, Fault> {
    let Some(endpoint) = endpoint else { return Ok(false) };
    let url = reqwest::Url::parse(&endpoint).ok();
    match url.as_ref().map(|url| url.scheme()) {
        Some(scheme @ ("http" | "https")) if endpoint.bytes().all(|it| it.is_ascii_graphic()) => {
            Ok(scheme == "http")
        }
        _ => Err(Fault::Refused(format!("{variable} must be a URL such as https://host:port"))),
    }
}

/// Whether `text` can stand in a URL as it is, if that may have the signs `more` too.
fn is_name(text: &str, more: &str) -> bool {
    let is_allowed =
        |it: char| it.is_ascii_alphanumeric() || "-_.".contains(it) || more.contains(it);
    text.contains(|it| it != '.') && text.chars().all(is_allowed)
}

fn unusable_settings(owner: &str, error: object_store::Error, advice: &str) -> Fault {
    Fault::Denied(format!("{owner}'s settings cannot be used: {}; {advice}", Fault::from(error)))
}
