//! Microsoft Entra service principals.

use async_trait::async_trait;
use url::Url;

use super::exchange::exchange;
use crate::{
    Client, Credentials, Error, Host, Request, Scope, Secret, Setting, Settings, Token,
    encode_segment,
};

/// The id of the Azure Databricks application, which is the same in every tenant.
const DATABRICKS_RESOURCE: &str = "2ff814a6-3304-4ab8-85cb-cd0e6f879c1d";

/// The addresses that differ from one Azure cloud to another.
#[derive(Clone, Copy, Debug)]
struct Cloud {
    name: &'static str,
    login: &'static str,
    management: &'static str,
    vault_scope: &'static str,
}

const CLOUDS: [Cloud; 3] = [
    Cloud {
        name: "public",
        login: "login.microsoftonline.com",
        management: "https://management.core.windows.net/",
        vault_scope: "https://vault.azure.net/.default",
    },
    Cloud {
        name: "usgovernment",
        login: "login.microsoftonline.us",
        management: "https://management.core.usgovcloudapi.net/",
        vault_scope: "https://vault.usgovcloudapi.net/.default",
    },
    Cloud {
        name: "china",
        login: "login.chinacloudapi.cn",
        management: "https://management.core.chinacloudapi.cn/",
        vault_scope: "https://vault.azure.cn/.default",
    },
];

/// What a principal signs in to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Audience {
    Workspace,
    KeyVault,
}

#[derive(Debug)]
pub(super) struct EntraPrincipal {
    audience: Audience,
    cloud: Cloud,
    login: Host,
    tenant: Option<String>,
    client_id: String,
    secret: Secret,
    workspace_resource_id: Option<String>,
}

impl EntraPrincipal {
    pub(super) fn new(settings: &Settings, audience: Audience) -> Result<Self, Error> {
        let cloud = Cloud::of(settings)?;
        let login = match settings.get(Setting::AzureLoginEndpoint) {
            Some(_) => settings.address(Setting::AzureLoginEndpoint)?,
            None => cloud.login.parse()?,
        };
        if audience == Audience::KeyVault {
            settings.require(Setting::AzureTenantId)?;
        }
        Ok(Self {
            audience,
            cloud,
            login,
            tenant: settings.get(Setting::AzureTenantId).map(str::to_owned),
            client_id: settings.require(Setting::AzureClientId)?.to_owned(),
            secret: settings.secret(Setting::AzureClientSecret)?,
            workspace_resource_id: settings.get(Setting::AzureResourceId).map(str::to_owned),
        })
    }

    /// A workspace's login page redirects to `https://login…/TENANT/oauth2/authorize`.
    async fn tenant(&self, client: &Client) -> Result<String, Error> {
        if let Some(tenant) = &self.tenant {
            return Ok(tenant.clone());
        }
        let target = client.redirect_of(&Request::get("/aad/auth")).await?;
        let tenant =
            target.and_then(|url| Some(Url::parse(&url).ok()?.path_segments()?.next()?.to_owned()));
        match tenant.filter(|tenant| !tenant.is_empty()) {
            Some(tenant) => Ok(tenant),
            None => client.settings().require(Setting::AzureTenantId).map(str::to_owned),
        }
    }
}

#[async_trait]
impl Credentials for EntraPrincipal {
    async fn fetch(&self, client: &Client, _: &Scope) -> Result<Token, Error> {
        let (login, secret) =
            (client.for_other_host(self.login.clone())?, self.secret.read().await?);
        let tenant = encode_segment(&self.tenant(client).await?);
        let who = format!("the Entra principal {}", self.client_id);
        let request = |endpoint: &str, purpose: (&str, &str)| {
            let grant = ("grant_type", "client_credentials");
            Request::post(format!("/{tenant}/oauth2/{endpoint}"))
                .with_repeatable(true)
                .with_form(&[
                    grant,
                    ("client_id", &self.client_id),
                    ("client_secret", secret.expose()),
                    purpose,
                ])
                .with_own_secret(secret.expose())
        };
        if self.audience == Audience::KeyVault {
            return exchange(
                &login,
                &request("v2.0/token", ("scope", self.cloud.vault_scope)),
                &who,
            )
            .await;
        }
        let [for_workspace, for_management] = [DATABRICKS_RESOURCE, self.cloud.management]
            .map(|it| request("token", ("resource", it)));
        let (token, management) = tokio::try_join!(
            exchange(&login, &for_workspace, &who),
            exchange(&login, &for_management, &who)
        )?;
        // With these, a principal that has rights on the Azure resource need not be in the workspace yet.
        let token = token.with_companion("x-databricks-azure-sp-management-token", management);
        Ok(self.workspace_resource_id.iter().fold(token, |token, id| {
            token.with_companion("x-databricks-azure-workspace-resource-id", Token::new(id))
        }))
    }
}

impl Cloud {
    fn of(settings: &Settings) -> Result<Self, Error> {
        let host = settings.host()?;
        let name = settings.get(Setting::AzureEnvironment).unwrap_or(
            match host.name().rsplit('.').next() {
                Some("us") => "usgovernment",
                Some("net") if host.name().ends_with(".usgovcloudapi.net") => "usgovernment",
                Some("cn") => "china",
                _ => "public",
            },
        );
        // Azure's own tools spell them AzureUSGovernment, AzureChinaCloud and so on.
        let name = name.to_ascii_lowercase();
        let name = name.trim_start_matches("azure").trim_end_matches("cloud");
        let cloud = CLOUDS.into_iter().find(|cloud| cloud.name == name);
        cloud.ok_or_else(|| {
            settings.invalid(Setting::AzureEnvironment, "use public, usgovernment or china")
        })
    }
}
