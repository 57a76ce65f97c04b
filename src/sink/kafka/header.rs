//! The header that we add to each record.

use crate::sink::HeaderFormat;
use crate::sink::records::RecordHeader;
use towpath_core::format::text::Put;
use towpath_core::model::LogFile;

/// Writes `{"position":"binlog.000003:484","pipeline":"shop","transaction":17,"sequence":0,"last":true}`, or as text
/// `pipeline=shop transaction=17 sequence=0 last=true position=binlog.000003:484`. Only a position can hold a space.
/// In a merge, `source` follows `pipeline`.
pub struct HeaderWriter {
    format: HeaderFormat,
    /// The latest file, and its name in JSON without the closing quote.
    file: Option<(LogFile, String)>,
}

impl HeaderWriter {
    pub fn new(format: HeaderFormat) -> Self {
        Self { format, file: None }
    }

    pub fn render<'a>(
        &mut self,
        header: RecordHeader<'_>,
        out: &'a mut Vec<u8>,
    ) -> Option<&'a [u8]> {
        out.clear();
        match self.format {
            HeaderFormat::Json => self.write_json(header, out),
            HeaderFormat::Text => write_text(header, out),
            HeaderFormat::None => return None,
        }
        Some(out)
    }

    /// The names of pipelines and sources have nothing that JSON escapes.
    fn write_json(&mut self, header: RecordHeader<'_>, out: &mut Vec<u8>) {
        let file = &header.position.file;
        self.file.take_if(|(latest, _)| latest != file);
        let (_, name) = self.file.get_or_insert_with(|| {
            let mut quoted = serde_json::Value::from(file.as_str()).to_string();
            quoted.pop();
            (file.clone(), quoted)
        });
        out.put(r#"{"position":"#);
        out.put(name);
        out.int_member(":", header.position.offset);
        out.put(r#"","pipeline":""#);
        out.put(header.pipeline);
        if let Some(source) = header.source {
            out.put(r#"","source":""#);
            out.put(&**source);
        }
        out.int_member(r#"","transaction":"#, header.transaction);
        out.int_member(r#","sequence":"#, header.sequence);
        match header.last {
            true => out.put(r#","last":true}"#),
            false => out.put(r#","last":false}"#),
        }
    }
}

fn write_text(header: RecordHeader<'_>, out: &mut Vec<u8>) {
    out.put("pipeline=");
    out.put(header.pipeline);
    if let Some(source) = header.source {
        out.put(" source=");
        out.put(&**source);
    }
    out.int_member(" transaction=", header.transaction);
    out.int_member(" sequence=", header.sequence);
    match header.last {
        true => out.put(" last=true position="),
        false => out.put(" last=false position="),
    }
    out.put(header.position.file.as_str());
    out.int_member(":", header.position.offset);
}
