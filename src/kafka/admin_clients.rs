//! The two clients behind an `Admin`. They have seven threads, so pipelines that start together share them.

use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::admin::AdminClient;
use rdkafka::client::DefaultClientContext;
use rdkafka::producer::{BaseProducer, Producer};

use super::{Context, KafkaSettings, Result, rejected};

/// A pipeline may start again because its clients are out of date. So it gets none that are older than this.
const SHARED_FOR: Duration = Duration::from_secs(30);

/// A start asks its questions in several steps. This saves each a connection, and the tenth of a second that closing takes.
const KEPT_OPEN_FOR: Duration = Duration::from_secs(1);

static RECENT: Mutex<Vec<Recent>> = Mutex::new(Vec::new());

struct Recent {
    settings: KafkaSettings,
    made: Instant,
    clients: Weak<AdminClients>,
}

pub type Requester = AdminClient<DefaultClientContext>;

pub struct AdminClients {
    /// Asks for metadata, since an admin client does not tell why it cannot connect. It sends no records.
    pub probe: BaseProducer<Context>,
    pub requester: Mutex<Arc<Requester>>,
    pub config: ClientConfig,
    /// Held while a topic is created. A broker answers a connection's requests in turn, so behind many creations a
    /// request would time out.
    pub creating: Mutex<()>,
}

impl AdminClients {
    pub fn connect(settings: &KafkaSettings, context: Context) -> Result<Arc<Self>> {
        let mut config = settings.client();
        config.set("allow.auto.create.topics", "false");
        Ok(Arc::new(Self {
            probe: config.create_with_context(context).map_err(rejected)?,
            requester: Mutex::new(Arc::new(config.create().map_err(rejected)?)),
            config,
            creating: Mutex::default(),
        }))
    }

    /// Those of another `Admin` with the same brokers, properties and login, if they are recent and sound. Else new ones.
    pub fn shared(settings: &KafkaSettings) -> Result<Arc<Self>> {
        let mut recent = RECENT.lock().unwrap_or_else(PoisonError::into_inner);
        recent.retain(|it| it.made.elapsed() < SHARED_FOR);
        let same = (recent.iter()).rfind(|it| it.settings.connects_like(settings));
        let found = same.and_then(|it| it.clients.upgrade());
        if let Some(clients) = found.filter(|it| it.probe.context().is_as_new()) {
            return Ok(clients);
        }
        let clients = Self::connect(settings, Context::new(settings, None).for_any_pipeline())?;
        recent.push(Recent {
            settings: settings.clone(),
            made: Instant::now(),
            clients: Arc::downgrade(&clients),
        });
        let kept = clients.clone();
        _ = crate::threads::spawn("close", move || {
            std::thread::sleep(KEPT_OPEN_FOR);
            drop(kept);
        });
        Ok(clients)
    }
}

#[cfg(test)]
mod tests {
    use rdkafka::error::RDKafkaErrorCode as Code;

    use super::*;

    #[test]
    fn only_sound_clients_with_the_same_login_are_shared() {
        // Without brokers, the clients connect to nothing.
        let shared = |user: &str| {
            let properties = [("sasl.username".into(), user.into())].into();
            AdminClients::shared(&KafkaSettings::new(String::new(), properties).unwrap()).unwrap()
        };
        let first = shared("a");
        assert!(!Arc::ptr_eq(&first, &shared("b")));
        assert!(Arc::ptr_eq(&first, &shared("a")));
        first
            .probe
            .context()
            .fail(Code::Authentication, String::new);
        let second = shared("a");
        assert!(!Arc::ptr_eq(&first, &second));
        assert!(Arc::ptr_eq(&second, &shared("a")));
    }
}
