// Links to an object's pages elsewhere.

const hasPosition = (row) => known(row.ra) && known(row.dec);
const signed = (degrees) => (degrees < 0 ? "" : "+") + degrees.toFixed(5);

function outwardLinks(row) {
  if (overview.simulated) return [];
  const id = row.object_id, found = [];
  const add = (name, address, query) => found.push(h("a", {
    href: query ? `${address}?${new URLSearchParams(query)}` : address, target: "_blank", rel: "noopener noreferrer",
  }, name));
  if (/^ZTF\d\d[a-z]{7}$/.test(id)) {
    add("ALeRCE", `https://alerce.online/object/${id}`);
    add("Fink", `https://ztf.fink-portal.org/${id}`);
    add("Lasair", `https://lasair-ztf.lsst.ac.uk/objects/${id}/`);
  } else if (/^\d{18}$/.test(id) && overview.from_alerts) { // a Gaia id may have as many digits
    add("ALeRCE", `https://lsst.alerce.online/object/${id}`, { survey: "lsst" });
    add("Fink", `https://lsst.fink-portal.org/${id}`);
  }
  if (hasPosition(row)) {
    const [ra, dec] = [row.ra.toFixed(5), signed(row.dec)];
    add("SIMBAD", "https://simbad.cds.unistra.fr/simbad/sim-coo", { Coord: `${ra} ${dec}`, Radius: 10, "Radius.unit": "arcsec" });
    add("NED", "https://ned.ipac.caltech.edu/conesearch", {
      search_type: "Near Position Search", in_csys: "Equatorial", in_equinox: "J2000", ra, dec, radius: 0.2, // arcminutes
    });
    add("TNS", "https://www.wis-tns.org/search", { ra, decl: dec, radius: 5, coords_unit: "arcsec" });
    add("VSX", "https://www.aavso.org/vsx/index.php", {
      view: "results.get", coords: `${ra} ${dec}`, format: "d", size: 10, geom: "r", unit: 3, // a radius in arcseconds
    });
  }
  return found;
}
