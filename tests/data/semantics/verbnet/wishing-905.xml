<!DOCTYPE VNCLASS SYSTEM "vn_class-3.dtd">
<!-- Toy data written for the tests, model-labelled. The ids are invented. -->
<VNCLASS ID="wishing-905">
 <MEMBERS>
  <MEMBER name="want" grouping="" wn="" features=""/>
  <MEMBER name="need" grouping="" wn="" features=""/>
 </MEMBERS>
 <THEMROLES>
  <THEMROLE type="Pivot"><SELRESTRS/></THEMROLE>
  <THEMROLE type="Theme"><SELRESTRS/></THEMROLE>
 </THEMROLES>
 <FRAMES>
  <FRAME>
   <DESCRIPTION descriptionNumber="0" primary="NP V NP" secondary="" xtag=""/>
   <EXAMPLES/>
   <SYNTAX>
    <NP value="Pivot"><SYNRESTRS/></NP>
    <VERB/>
    <NP value="Theme"><SYNRESTRS/></NP>
   </SYNTAX>
   <SEMANTICS/>
  </FRAME>
  <FRAME>
   <DESCRIPTION descriptionNumber="0" primary="NP V S_INF" secondary="" xtag=""/>
   <EXAMPLES/>
   <SYNTAX>
    <NP value="Pivot"><SYNRESTRS/></NP>
    <VERB/>
    <NP value="Theme"><SYNRESTRS><SYNRESTR Value="+" type="sc_to_inf"/></SYNRESTRS></NP>
   </SYNTAX>
   <SEMANTICS/>
  </FRAME>
 </FRAMES>
 <SUBCLASSES/>
</VNCLASS>
