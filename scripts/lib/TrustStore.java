import java.io.IOException;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateFactory;

/** Turns the PEM certificates on stdin into a trust store on stdout. keytool would need one run for each. */
final class TrustStore {
    public static void main(String[] arguments) throws GeneralSecurityException, IOException {
        KeyStore store = KeyStore.getInstance("JKS");
        store.load(null, null);
        for (Certificate certificate : CertificateFactory.getInstance("X.509").generateCertificates(System.in)) {
            store.setCertificateEntry("ca-" + store.size(), certificate);
        }
        // The JDK's own store has this password too. It protects nothing secret.
        store.store(System.out, "changeit".toCharArray());
    }
}
